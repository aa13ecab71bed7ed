// Calls: serve > handle > parse > scan, handle > index > mix, handle > order. Argument: requests to serve.
package main

import (
	"fmt"
	"os"
	"sort"
	"strconv"
)

//go:noinline
func scan(seed int) int {
	for step := 0; step < 10000; step++ {
		seed = (seed*31 + step) & 0xffffff
	}
	return seed
}

//go:noinline
func parse(seed int) int {
	return scan(seed) + scan(seed+1)
}

//go:noinline
func mix(seed int) int {
	table := map[string]int{}
	for step := 0; step < 40; step++ {
		table[strconv.Itoa(seed+step)] = step
	}
	return len(table)
}

//go:noinline
func index(seed int) int {
	total := 0
	for step := 0; step < 10; step++ {
		total += mix(seed + step)
	}
	return total
}

//go:noinline
func order(seed int) int {
	values := make([]int, 1000)
	for step := range values {
		values[step] = step * (7919 + seed) % 10007
	}
	sort.Ints(values)
	return values[0]
}

//go:noinline
func handle(seed int) int {
	return parse(seed) + index(seed) + order(seed)
}

//go:noinline
func serve(requests int) int {
	total := 0
	for seed := 0; seed < requests; seed++ {
		total += handle(seed)
	}
	return total
}

func main() {
	requests, _ := strconv.Atoi(os.Args[1])
	fmt.Println(serve(requests))
}
