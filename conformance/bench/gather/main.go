package main

import (
	"fmt"
	"sync"
)

const SIZE = 100

func main() {
	total := 0
	for round := range SIZE {
		var results [3]int
		var tasks sync.WaitGroup
		tasks.Add(len(results))
		for i := range results {
			go func() {
				results[i] = round + i
				tasks.Done()
			}()
		}
		tasks.Wait()
		total += results[0] + results[1] + results[2]
	}
	fmt.Println(total)
}
