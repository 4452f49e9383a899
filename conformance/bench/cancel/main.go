package main

import (
	"context"
	"fmt"
)

const SIZE = 100

func main() {
	never, signal := make(chan int), make(chan int, 1)
	total := 0
	for round := range SIZE {
		task, cancel := context.WithCancel(context.Background())
		go func() {
			defer func() { signal <- round }()
			signal <- 0
			select {
			case <-never:
			case <-task.Done():
			}
		}()
		<-signal
		cancel()
		total += <-signal
	}
	fmt.Println(total)
}
