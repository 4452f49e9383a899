package main

import (
	"context"
	"fmt"
	"time"
)

const SIZE = 2

func main() {
	never, results := make(chan int), make(chan int, 10000)
	for range cap(results) {
		go func() {
			fired := 0
			for range SIZE {
				deadline, cancel := context.WithTimeout(context.Background(), time.Millisecond)
				select {
				case <-never:
				case <-deadline.Done():
					fired++
				}
				cancel()
			}
			results <- fired
		}()
	}
	total := 0
	for range cap(results) {
		total += <-results
	}
	fmt.Println(total)
}
