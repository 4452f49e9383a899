package main

import (
	"fmt"
)

const SIZE = 1000

func main() {
	lanes := [2]chan int{make(chan int, 16), make(chan int, 16)}
	go func() {
		for i := range SIZE {
			lanes[i%2] <- i
		}
	}()
	total := 0
	for range SIZE {
		select {
		case n := <-lanes[0]:
			total += n
		case n := <-lanes[1]:
			total += n
		}
	}
	fmt.Println(total)
}
