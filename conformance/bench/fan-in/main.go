package main

import (
	"fmt"
)

const SIZE = 10

func main() {
	inbox := make(chan int, 64)
	for id := range 1000 {
		go func() {
			for i := range SIZE {
				inbox <- id + i
			}
		}()
	}
	total := 0
	for range SIZE * 1000 {
		total += <-inbox
	}
	fmt.Println(total)
}
