package main

import (
	"fmt"
	"iter"
)

const SIZE = 100

// Each stage is a coroutine, as a generator is.
func stage(source iter.Seq[int], step func(int) (int, bool)) iter.Seq[int] {
	return func(yield func(int) bool) {
		next, stop := iter.Pull(source)
		defer stop()
		for n, more := next(); more; n, more = next() {
			if result, keep := step(n); keep && !yield(result) {
				return
			}
		}
	}
}

func main() {
	numbers := func(yield func(int) bool) {
		for n := 0; n < SIZE && yield(n); n++ {
		}
	}
	tripled := stage(numbers, func(n int) (int, bool) { return n * 3, true })
	total := 0
	for n := range stage(tripled, func(n int) (int, bool) { return n, n%2 == 0 }) {
		total += n
	}
	fmt.Println(total)
}
