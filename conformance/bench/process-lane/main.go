package main

import (
	"encoding/gob"
	"fmt"
	"os"
	"os/exec"
)

const SIZE = 100

func serve() {
	in, out := gob.NewDecoder(os.Stdin), gob.NewEncoder(os.Stdout)
	for n := 0; in.Decode(&n) == nil; {
		out.Encode(n + 1)
	}
}

func main() {
	if len(os.Args) > 1 {
		serve()
		return
	}
	child := exec.Command(os.Args[0], "child")
	input, _ := child.StdinPipe()
	output, _ := child.StdoutPipe()
	child.Start()
	in, out := gob.NewDecoder(output), gob.NewEncoder(input)
	total, n := 0, 0
	for i := range SIZE {
		out.Encode(i)
		in.Decode(&n)
		total += n
	}
	input.Close()
	child.Wait()
	fmt.Println(total)
}
