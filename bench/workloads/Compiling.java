// Runs javac again and again on generated classes, as a build server does. Argument: rounds.
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import javax.tools.ToolProvider;

public class Compiling {
  static final String SOURCE = """
      import java.util.*;
      import java.util.stream.*;
      class Part%1$d<T extends Comparable<T>> {
        record Item(String name, int count) {}
        final Map<String, List<T>> groups = new HashMap<>();
        Map<String, Integer> totals(List<Item> items) {
          return items.stream().filter(item -> item.count() > %1$d)
              .collect(Collectors.groupingBy(Item::name, Collectors.summingInt(Item::count)));
        }
        String describe(Part%2$d<T> other) {
          StringBuilder text = new StringBuilder();
          for (var group : other.groups.entrySet())
            text.append(group.getKey() + ": " + group.getValue().stream().max(Comparator.naturalOrder()));
          return text.toString();
        }
      }
      """;

  public static void main(String[] arguments) throws Exception {
    Path folder = Files.createDirectories(Path.of("generated"));
    List<String> words = new ArrayList<>(List.of("-proc:none", "-d", folder.toString()));
    for (int part = 0; part < 300; part++)
      words.add(Files.writeString(folder.resolve("Part" + part + ".java"), SOURCE.formatted(part, part / 2)).toString());
    for (int round = 0; round < Integer.parseInt(arguments[0]); round++)
      if (ToolProvider.getSystemJavaCompiler().run(null, null, null, words.toArray(String[]::new)) != 0) System.exit(1);
  }
}
