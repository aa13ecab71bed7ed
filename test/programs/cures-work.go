// Its hot leaf has no frame, and is reached only through function values.
package main

var steps []func(int) int

//go:noinline
func mix(x int) int {
	for i := 0; i < 10_000_000; i++ {
		x = x*x + i
	}
	return x
}

//go:noinline
func relay(x int) int { return steps[0](x) + 1 }

func main() {
	steps = append(steps, mix, relay)
	for i := 0; i < 15; i++ {
		steps[1](i)
	}
}
