%% Priority messages and exit signals keep their priority between nodes.
-module(dist_priority).
-export([main/1, receiver/1]).

main(Peer) ->
    Receiver = spawn(Peer, ?MODULE, receiver, [self()]),
    {Urgent, Plain} = receive {aliases, Aliases} -> Aliases end,
    Receiver ! first,
    erlang:send(Plain, not_granted, [priority]),
    erlang:send(Urgent, not_asked, []),
    erlang:send(Urgent, urgent, [priority]),
    exit(Urgent, urgent_exit, [priority]),
    Receiver ! last,
    io:format("~w~n", [receive {got, Messages} -> Messages end]).

receiver(Parent) ->
    process_flag(trap_exit, true),
    Parent ! {aliases, {alias([priority]), alias()}},
    receive last -> Parent ! {got, flush()} end.

flush() ->
    receive
        {'EXIT', _, Reason} -> [Reason | flush()];
        Message -> [Message | flush()]
    after 0 -> []
    end.
