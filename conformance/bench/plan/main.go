package main

import (
	"context"
	"fmt"
	"sync"
)

const SIZE = 100

func race(round int) int {
	scope, cancel := context.WithCancel(context.Background())
	winner, loser := make(chan int, 1), make(chan bool, 1)
	go func() { <-scope.Done(); loser <- true }()
	go func() { winner <- round + 1 }()
	result := <-winner
	cancel()
	<-loser
	return result
}

func main() {
	total := 0
	for round := range SIZE {
		var first, second int
		var tasks sync.WaitGroup
		tasks.Add(2)
		go func() { first = round; tasks.Done() }()
		go func() { second = race(round); tasks.Done() }()
		tasks.Wait()
		total += first + second
	}
	fmt.Println(total)
}
