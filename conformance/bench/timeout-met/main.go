package main

import (
	"context"
	"fmt"
	"time"
)

const SIZE = 100

func main() {
	inbox := make(chan int, 1)
	go func() {
		for i := range SIZE {
			inbox <- i
		}
	}()
	total := 0
	for range SIZE {
		deadline, cancel := context.WithTimeout(context.Background(), time.Minute)
		select {
		case n := <-inbox:
			total += n
		case <-deadline.Done():
		}
		cancel()
	}
	fmt.Println(total)
}
