%% Calls to a frozen node keep their timeouts, nosuspend refuses, and a held sender can be killed.
-module(frozen_peer).
-export([main/1]).

main(Peer) ->
    OsPid = erpc:call(Peer, os, getpid, []),
    Sink = spawn(Peer, fun Loop() -> receive _ -> Loop() end end),
    os:cmd("kill -STOP " ++ OsPid),
    try
        show("rpc", rpc:call(Peer, erlang, node, [], 50)),
        Call = fun() -> try gen_server:call({name, Peer}, x, 50) catch exit:{W, _} -> exit(W) end end,
        Callers = [spawn_monitor(Call) || _ <- lists:seq(1, 100)],
        show("gen_server", lists:usort([down(Caller) || Caller <- Callers])),
        Chunk = binary:copy(<<1>>, 30000),
        show("nosuspend", fill(Sink, Chunk, 10000)),
        {Held, _} = Sender = spawn_monitor(fun Loop() -> Sink ! Chunk, Loop() end),
        show("a plain sender", suspended(Held, 1000)),
        exit(Held, kill),
        show("killed", down(Sender)),
        show("disconnect", disconnect_node(Peer)),
        show("rpc, not connected", rpc:call(Peer, erlang, node, [], 50))
    after os:cmd("kill -CONT " ++ OsPid)
    end.

fill(_, _, 0) -> never_refused;
fill(To, Chunk, N) -> case erlang:send(To, Chunk, [nosuspend]) of ok -> fill(To, Chunk, N - 1); Other -> Other end.

suspended(Pid, Tries) ->
    case process_info(Pid, status) of
        {status, Status} when Status =:= suspended; Tries =:= 0 -> Status;
        _ -> timer:sleep(5), suspended(Pid, Tries - 1)
    end.

down({_, Monitor}) -> receive {'DOWN', Monitor, _, _, Why} -> Why end.

show(Label, Result) -> io:format("~s: ~w~n", [Label, Result]).
