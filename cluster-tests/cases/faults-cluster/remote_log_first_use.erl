%% A log event goes to the node of its process's group leader, though that has never logged.
-module(remote_log_first_use).
-export([main/1]).

main(Peer) ->
    Event = {log, warning, "hello", [], #{}},
    Monitor = monitor(process, {logger_proxy, Peer}),
    {logger_proxy, Peer} ! Event,
    %% A system message is answered in its turn, so after the event.
    io:format("~w~n", [sys:statistics({logger_proxy, Peer}, get)]),
    io:format("~w~n", [receive {'DOWN', Monitor, _, _, Why} -> Why after 0 -> alive end]).
