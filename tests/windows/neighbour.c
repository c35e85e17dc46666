/* What other Windows programs do around ours, for tests/cli/windows.rs.
 *
 *   neighbour share FILE COMMAND    runs COMMAND while FILE is open, and may be renamed
 *   neighbour hold FILE COMMAND     the same, but FILE may not be renamed
 *   neighbour serve PIPE COMMAND    gives its standard input to the one client of a named pipe
 *   neighbour busy PIPE COMMAND     the same, but for its first second the pipe has another client
 *   neighbour drain PIPE COMMAND    prints what the one client of a named pipe writes
 *   neighbour watch - COMMAND       outlives Ctrl-C, and then says whether the console echoes
 *   neighbour close FILE COMMAND    tells COMMAND that its window is closing, once FILE exists
 *   neighbour cat                   copies its standard input
 *
 * It exits as COMMAND does. */

#include <stdio.h>
#include <string.h>
#include <windows.h>

static BOOL WINAPI ignore(DWORD event) { return TRUE; }

static void copy(HANDLE from, HANDLE to) {
    char bytes[4096];
    DWORD len;
    while (ReadFile(from, bytes, sizeof bytes, &len, NULL) && len > 0) WriteFile(to, bytes, len, &len, NULL);
}

int main(int count, char **words) {
    HANDLE in = GetStdHandle(STD_INPUT_HANDLE), out = GetStdHandle(STD_OUTPUT_HANDLE), pipe = NULL;
    STARTUPINFOA startup = {sizeof startup};
    PROCESS_INFORMATION child;
    DWORD status, mode;
#define IS(verb) (strcmp(words[1], verb) == 0)

    if (IS("cat")) return copy(in, out), 0;
    if (IS("share") || IS("hold")) {
        DWORD sharing = FILE_SHARE_READ | FILE_SHARE_WRITE | (IS("share") ? FILE_SHARE_DELETE : 0);
        if (CreateFileA(words[2], GENERIC_READ, sharing, NULL, OPEN_EXISTING, 0, NULL) == INVALID_HANDLE_VALUE) return 98;
    }
    if (IS("serve") || IS("busy") || IS("drain")) pipe = CreateNamedPipeA(words[2], PIPE_ACCESS_DUPLEX, 0, 1, 4096, 4096, 0, NULL);
    if (IS("busy")) CreateFileA(words[2], GENERIC_READ, 0, NULL, OPEN_EXISTING, 0, NULL);
    SetConsoleCtrlHandler(ignore, TRUE);
    if (!CreateProcessA(NULL, words[3], NULL, NULL, TRUE, 0, NULL, NULL, &startup, &child)) return 99;
    if (pipe) {
        if (IS("busy")) Sleep(1000), DisconnectNamedPipe(pipe);
        ConnectNamedPipe(pipe, NULL);
        if (!IS("drain")) copy(in, pipe), FlushFileBuffers(pipe);
        else copy(pipe, out);
        CloseHandle(pipe);
    }
    if (IS("close")) {
        while (GetFileAttributesA(words[2]) == INVALID_FILE_ATTRIBUTES) Sleep(10);
        /* Wine has no window to close. This is how Windows delivers the event. */
        void *deliver = GetProcAddress(GetModuleHandleA("kernelbase"), "CtrlRoutine");
        CreateRemoteThread(child.hProcess, NULL, 0, deliver, (void *)CTRL_CLOSE_EVENT, 0, NULL);
    }
    WaitForSingleObject(child.hProcess, INFINITE);
    GetExitCodeProcess(child.hProcess, &status);
    if (IS("watch") && GetConsoleMode(in, &mode)) puts(mode & ENABLE_ECHO_INPUT ? "echo=on" : "echo=off");
    return status;
}
