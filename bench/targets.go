// Plays many Go services, each on a loopback port of its own, and a backend. Every tenth service
// never answers. The others answer with this program's own heap and goroutine profiles, and with a
// recorded CPU profile. Usage: targets COUNT CPU_PROFILE
//
// It prints the addresses as a line of JSON. When its input ends, it prints the times of the
// answers, by address and page.
package main

import (
	"bytes"
	"encoding/json"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"path"
	"runtime"
	"runtime/pprof"
	"strconv"
	"sync"
	"time"
)

const stackBits = 9

var (
	kept    [][]byte
	lock    sync.Mutex
	pages   = map[string][]byte{}
	answers = map[string][]float64{}
)

// The bits of the route choose one of 2^depth stacks.
//
//go:noinline
func descend(route, depth int) {
	switch {
	case depth == 0:
		kept = append(kept, make([]byte, 64))
	case route&1 == 0:
		descend(route>>1, depth-1)
	default:
		other(route>>1, depth-1)
	}
}

//go:noinline
func other(route, depth int) { descend(route, depth) }

// Every stack gains, so that each difference is as large as it can be.
func takeProfiles() {
	runtime.MemProfileRate = 1
	for route := 0; route < 1<<stackBits; route++ {
		descend(route, stackBits)
	}
	runtime.GC()
	runtime.MemProfileRate = 0
	for _, name := range []string{"heap", "goroutine"} {
		var page bytes.Buffer
		check(pprof.Lookup(name).WriteTo(&page, 0))
		lock.Lock()
		pages[name] = page.Bytes()
		lock.Unlock()
	}
}

func answer(w http.ResponseWriter, r *http.Request) {
	seconds, _ := strconv.Atoi(r.FormValue("seconds"))
	time.Sleep(time.Duration(seconds) * time.Second)
	name := path.Base(r.URL.Path)
	lock.Lock()
	page, key := pages[name], r.Host+" "+name
	answers[key] = append(answers[key], float64(time.Now().UnixMilli())/1000)
	lock.Unlock()
	w.Write(page)
}

func hang(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func accept(_ http.ResponseWriter, r *http.Request) { io.Copy(io.Discard, r.Body) }

func serve(handler http.HandlerFunc) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	go http.Serve(listener, handler)
	return listener.Addr().String()
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	count, err := strconv.Atoi(os.Args[1])
	check(err)
	pages["profile"], err = os.ReadFile(os.Args[2])
	check(err)
	takeProfiles()
	go func() {
		for range time.Tick(5 * time.Second) {
			takeProfiles()
		}
	}()
	addresses := map[string][]string{"backend": {serve(accept)}}
	for i := 0; i < count; i++ {
		if i%10 == 9 {
			addresses["hanging"] = append(addresses["hanging"], serve(hang))
		} else {
			addresses["healthy"] = append(addresses["healthy"], serve(answer))
		}
	}
	out := json.NewEncoder(os.Stdout)
	check(out.Encode(addresses))
	io.Copy(io.Discard, os.Stdin)
	lock.Lock()
	check(out.Encode(answers))
}
