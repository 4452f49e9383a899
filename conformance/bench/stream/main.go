package main

import (
	"fmt"
)

const SIZE = 100

func main() {
	input, output := make(chan int, 1), make(chan int, 1)
	go func() {
		for n := range input {
			output <- n * 2
		}
	}()
	total := 0
	for i := range SIZE {
		input <- i
		total += <-output
	}
	fmt.Println(total)
}
