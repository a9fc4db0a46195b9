// Passes what a program writes to a umad device, here on standard input, to ibsim, and the answers back.
// ibsim replaces libc's calls, which Go does not use. libibumad takes the bytes as they are, so their layout is tested too.
#include <infiniband/umad.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(void) {
	enum { packet_size = 256, directed_route = 0x81 };
	int port = umad_open_port("ibsim0", 1);
	int agent = port < 0 ? port : umad_register(port, directed_route, 1, 0, NULL);
	if (agent < 0) {
		fprintf(stderr, "no port of ibsim: %d\n", agent);
		return 1;
	}
	ssize_t size = umad_size() + packet_size;
	struct ib_user_mad *message = malloc(size);
	while (read(0, message, size) == size) {
		int length = packet_size, timeout = message->timeout_ms;
		if (umad_send(port, agent, message, length, timeout, message->retries) < 0 || umad_recv(port, message, &length, timeout) < 0 ||
		    write(0, message, size) != size) {
			perror("relay");
			return 1;
		}
	}
	return 0;
}
