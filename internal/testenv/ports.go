package testenv

import (
	"io"
	"net"
)

// FreePorts returns n different ports of 127.0.0.1 that are free now, for a program
// that cannot pick its own. The program must set SO_REUSEADDR, as Go and Java do.
func FreePorts(n int) (ports []int, err error) {
	for range n {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		if err := reserve(listener); err != nil {
			return nil, err
		}
		ports = append(ports, listener.Addr().(*net.TCPAddr).Port)
	}
	return ports, nil
}

// reserve leaves a connection in TIME_WAIT on a listener's port. For the minute that
// this lasts, Linux gives the port to nobody who asks for just any.
func reserve(listener net.Listener) error {
	client, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		return err
	}
	defer client.Close()
	server, err := listener.Accept()
	if err != nil {
		return err
	}
	server.Close() // the end that closes first is the one that waits
	_, err = io.Copy(io.Discard, client)
	return err
}
