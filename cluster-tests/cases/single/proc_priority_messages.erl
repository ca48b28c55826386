%% A receive tries priority messages first, also when it starts at a new reference.
-module(proc_priority_messages).
-export([main/0]).

main() ->
    Alias = alias([priority]),
    self() ! old,
    erlang:send(Alias, urgent, [priority]),
    Echo = spawn_link(fun Loop() -> receive {Ref, Options} -> erlang:send(Alias, {Ref, Options}, Options), Loop() end end),
    io:format("~w~n", [[call(Echo, Options) || Options <- [[], [priority], [], [priority]]]]),
    monitor(process, nobody, [priority, {tag, gone}]),
    self() ! new,
    timer:sleep(10),
    io:format("~w~n", [drain()]).

call(Echo, Options) ->
    Ref = make_ref(),
    Echo ! {Ref, Options},
    receive {Ref, Answer} -> Answer end.

drain() ->
    receive
        {Tag, _, _, _, _} -> [Tag | drain()];
        Message -> [Message | drain()]
    after 0 -> []
    end.
