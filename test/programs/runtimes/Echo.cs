System.Console.WriteLine(System.Console.ReadLine());
System.Console.Error.WriteLine("complaint");
