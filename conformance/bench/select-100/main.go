package main

import (
	"fmt"
	"reflect"
)

const SIZE = 1000

func main() {
	lanes := make([]chan int, 100)
	cases := make([]reflect.SelectCase, len(lanes))
	for i := range lanes {
		lanes[i] = make(chan int, 16)
		cases[i] = reflect.SelectCase{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(lanes[i])}
	}
	go func() {
		for i := range SIZE {
			lanes[i%len(lanes)] <- i
		}
	}()
	total := int64(0)
	for range SIZE {
		_, value, _ := reflect.Select(cases)
		total += value.Int()
	}
	fmt.Println(total)
}
