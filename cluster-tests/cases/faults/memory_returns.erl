%% An idle node gives freed memory back to the system.
-module(memory_returns).
-export([main/0]).

main() ->
    Before = resident_mib(),
    {_, Ref} = spawn_monitor(fun() -> exit(length([binary:copy(<<I:32>>, 25000) || I <- lists:seq(1, 3000)])) end),
    receive {'DOWN', Ref, _, _, 3000} -> ok end,
    io:format("under 100 MiB of 300 is left: ~w~n", [falls_below(Before + 100, 10)]).

falls_below(_, 0) -> false;
falls_below(Mib, Tries) -> timer:sleep(2500), resident_mib() < Mib orelse falls_below(Mib, Tries - 1).

resident_mib() ->
    {ok, Status} = file:read_file("/proc/self/status"),
    {match, [Kib]} = re:run(Status, "VmRSS:\\s+(\\d+)", [{capture, [1], binary}]),
    binary_to_integer(Kib) div 1024.
