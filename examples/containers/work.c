/* Work whose speed a container might change. Each kind prints its own time, and a checksum of synthetic data.
 *
 *   work start               nothing, to be timed from outside
 *   work write BYTES COUNT   a file in the current folder, in COUNT blocks, into the page cache
 *   work read BYTES COUNT    the same file, out of the page cache
 *   work ping BYTES COUNT    round trips with a child process, over TCP on the loopback interface
 *   work product|copy ...    handed to ./gpu, if that could be built
 */

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* By this exit status, repro skips the trial. */
#define CANNOT_RUN_HERE 77

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + 1e-9 * now.tv_nsec;
}

static long must(long result, const char* what) {
    if (result < 0) {
        perror(what);
        exit(1);
    }
    return result;
}

static void put(int to, const uint8_t* block, long bytes) {
    for (long done = 0; done < bytes;) done += must(write(to, block + done, bytes - done), "write");
}

static void get(int from, uint8_t* block, long bytes) {
    for (long done = 0, got; done < bytes; done += got) {
        got = read(from, block + done, bytes - done);
        must(got ? got : -1, "read");
    }
}

static double time_file(uint8_t* block, long bytes, long count, int is_writing) {
    char name[] = "work-XXXXXX";
    int file = must(mkstemp(name), "mkstemp");
    must(unlink(name), "unlink");
    double start = seconds();
    for (long done = 0; done < count; done++) {
        block[done % bytes]++;
        put(file, block, bytes);
    }
    double written = seconds();
    must(lseek(file, 0, SEEK_SET), "lseek");
    memset(block, 0, bytes);
    double rewound = seconds();
    for (long done = 0; done < count; done++) get(file, block, bytes);
    return is_writing ? written - start : seconds() - rewound;
}

static int without_delay(int connection) {
    must(setsockopt(connection, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)), "setsockopt");
    return connection;
}

static double time_round_trips(uint8_t* block, long bytes, long count) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int listener = must(socket(AF_INET, SOCK_STREAM, 0), "socket");
    must(bind(listener, (struct sockaddr*)&address, sizeof address), "bind");
    must(listen(listener, 1), "listen");
    must(getsockname(listener, (struct sockaddr*)&address, &(socklen_t){sizeof address}), "getsockname");
    int near = without_delay(must(socket(AF_INET, SOCK_STREAM, 0), "socket"));
    must(connect(near, (struct sockaddr*)&address, sizeof address), "connect");
    int far = without_delay(must(accept(listener, NULL, NULL), "accept"));

    int is_child = must(fork(), "fork") == 0;
    close(is_child ? near : far);
    double start = 0;
    /* Trip 0 is untimed: it waits for the child, and grows the buffers. */
    for (long trip = 0; trip <= count; trip++) {
        if (trip == 1) start = seconds();
        if (is_child) {
            get(far, block, bytes);
            block[trip % bytes]++;
            put(far, block, bytes);
        } else {
            put(near, block, bytes);
            get(near, block, bytes);
        }
    }
    if (is_child) _exit(0);
    double elapsed = seconds() - start;
    wait(NULL);
    return elapsed;
}

int main(int given, char** arguments) {
    const char* kind = given == 4 ? arguments[1] : "";
    long bytes = given == 4 ? atol(arguments[2]) : 0, count = given == 4 ? atol(arguments[3]) : 0;
    if (!strcmp(kind, "product") || !strcmp(kind, "copy")) {
        execv("./gpu", arguments);
        fputs("the GPU's program was not built, since nvcc was not found\n", stderr);
        return CANNOT_RUN_HERE;
    }
    int is_ping = !strcmp(kind, "ping"), is_write = !strcmp(kind, "write"), is_start = !strcmp(kind, "start");
    uint8_t* block = bytes > 0 && count > 0 ? malloc(bytes) : NULL;
    if (!block || !(is_ping || is_write || is_start || !strcmp(kind, "read"))) {
        fputs("usage: work start|write|read|ping|product|copy SIZE COUNT\n", stderr);
        return 2;
    }
    for (long at = 0; at < bytes; at++) block[at] = at % 251;
    if (!is_start) {
        double elapsed = is_ping ? time_round_trips(block, bytes, count) : time_file(block, bytes, count, is_write);
        printf("repro: seconds=%.9f\n", elapsed);
    }
    uint64_t checksum = 0;
    for (long at = 0; at < bytes; at++) checksum = 31 * checksum + block[at];
    printf("checksum %llu\n", (unsigned long long)checksum);
}
