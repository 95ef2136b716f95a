// For a program that was not started by gpulab: it starts gpulab beside itself, to play the GPU. stub.cpp includes this.
#pragma once

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __APPLE__
#include <mach-o/dyld.h>
#else
#include <link.h>
#endif

extern char** environ;

namespace {
namespace standalone {

// An executable or a shared library, as it was loaded.
struct Binary {
    const char* path;    // "" for the executable
    uint64_t shift = 0;  // from the addresses in its file to those in memory
};

Binary binary_at(const void* address) {
    struct Search { uint64_t address; Binary found; } search = {(uint64_t)address, {""}};
#ifndef __APPLE__
    auto visit = [](dl_phdr_info* binary, size_t, void* data) -> int {
        Search& search = *(Search*)data;
        for (const auto* part = binary->dlpi_phdr; part < binary->dlpi_phdr + binary->dlpi_phnum; part++)
            if (part->p_type == PT_LOAD && search.address - binary->dlpi_addr - part->p_vaddr < part->p_memsz)
                return search.found = {binary->dlpi_name, binary->dlpi_addr}, 1;
        return 0;
    };
    dl_iterate_phdr(visit, &search);
#endif
    return search.found;
}

int their_end = -1;  // of the channel, until gpulab has been started
pid_t gpulab, starter;

void make_channel(int& channel, int& shared_file) {
    int ends[2];
#ifdef __linux__
    shared_file = memfd_create("gpulab", MFD_CLOEXEC);
#else
    shared_file = fileno(tmpfile());
#endif
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) < 0 || ftruncate(shared_file, GPULAB_SHARED_BYTES) < 0) {
        perror("gpulab: the program cannot reach its GPU");
        _exit(1);
    }
    channel = ends[0], their_end = ends[1];
    fcntl(their_end, F_SETFD, FD_CLOEXEC);
}

// At the first call, so that a program that makes none does not wait. gpulab gets the channel and the shared file as
// its stdin and stdout.
void start_gpulab_once(int shared_file) {
    if (their_end < 0) return;
    static char executable[4096];
#ifdef __APPLE__
    uint32_t room = sizeof executable;
    _NSGetExecutablePath(executable, &room);
#else
    readlink("/proc/self/exe", executable, sizeof executable - 1);
#endif
    const char* library = binary_at(executable).path;
    const char* words[] = {GPULAB_PYTHON, "-P", "-m", "gpulab.cli.stand_ins", "libcudart", *library ? library : executable, nullptr};
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, their_end, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&files, shared_file, STDOUT_FILENO);
    posix_spawnattr_t settings;
    sigset_t blocked;  // Ctrl-C is for the program, which may mean to go on
    sigemptyset(&blocked), sigaddset(&blocked, SIGINT);
    posix_spawnattr_init(&settings), posix_spawnattr_setsigmask(&settings, &blocked);
    posix_spawnattr_setflags(&settings, POSIX_SPAWN_SETSIGMASK);
    if (int error = posix_spawn(&gpulab, words[0], &files, &settings, (char**)words, environ)) {
        fprintf(stderr, "gpulab: this program needs gpulab to play the GPU, but %s cannot be started: %s. Build it again.\n",
                words[0], strerror(error));
        _exit(1);
    }
    close(their_end);
    their_end = -1, starter = getpid();
}

// gpulab has closed the channel. If it had no chance to say why, this does.
[[noreturn]] void end_without_gpulab() {
    int status = 0;
    if (gpulab && waitpid(gpulab, &status, 0) > 0 && WIFSIGNALED(status))
        fprintf(stderr, "gpulab: the process that plays the GPU was ended by a signal: %s.%s\n", strsignal(WTERMSIG(status)),
                WTERMSIG(status) == SIGKILL ? " It may have run out of memory." : "");
    _exit(1);
}

// Waits for gpulab's last remarks. Returns whether the channel is closed.
bool stop_gpulab(int channel) {
    if (!gpulab || starter != getpid()) return false;
    fflush(stdout);
    shutdown(channel, SHUT_WR);
    waitpid(gpulab, nullptr, 0);
    return true;
}

}  // namespace standalone
}  // namespace
