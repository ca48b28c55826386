%% A large binary is listed by each process that holds it, and counts once in the node's memory.
-module(proc_binary_memory).
-export([main/0]).

main() ->
    Before = erlang:memory(binary),
    Large = binary:copy(<<1>>, 4000000),
    Holders = [spawn(fun() -> garbage_collect(), receive stop -> Large end end) || _ <- lists:seq(1, 10)],
    io:format("~w~n", [lists:usort([sizes(Holder) || Holder <- Holders])]),
    io:format("~w~n", [round((erlang:memory(binary) - Before) / byte_size(Large))]).

sizes(Pid) ->
    {binary, All} = process_info(Pid, binary),
    [Size || {_, Size, Holders} <- All, Holders > 1].
