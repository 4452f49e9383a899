package main

import (
	"fmt"
	"sync"
)

const SIZE = 100

func main() {
	input, output := make(chan int, 1), make(chan int, 1)
	go func() {
		for i := range SIZE {
			input <- i
		}
		close(input)
	}()
	var workers sync.WaitGroup
	workers.Add(8)
	for range 8 {
		go func() {
			for n := range input {
				output <- n * 2
			}
			workers.Done()
		}()
	}
	go func() { workers.Wait(); close(output) }()
	total := 0
	for n := range output {
		total += n
	}
	fmt.Println(total)
}
