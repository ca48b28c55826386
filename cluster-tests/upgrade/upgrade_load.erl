%% The load of scripts/upgrade. A node streams numbered messages to each of the others, and prints
%% a line for each stream that ends and for each node that goes down.
-module(upgrade_load).
-export([start/1, sink/1]).

%% The messages between two acknowledgements.
-define(BURST, 200).

-spec start([node()]) -> no_return().
start(Nodes) ->
    ok = net_kernel:monitor_nodes(true),
    [spawn(fun() -> process_flag(trap_exit, true), open(Node) end) || Node <- Nodes, Node =/= node()],
    watch().

watch() ->
    receive
        {nodedown, _} -> erlang:display(nodedown);
        {nodeup, _} -> ok
    end,
    watch().

%% Dials without pause, so that a node which is stopping is asked again and again.
open(Node) ->
    {Sink, Monitor} = spawn_monitor(Node, ?MODULE, sink, [self()]),
    stream(Node, Sink, Monitor, 0).

stream(Node, Sink, Monitor, Sent) ->
    burst(Sink, Sent),
    Sink ! {sync, Sent + ?BURST},
    receive
        {'EXIT', _, shutdown} ->
            %% Nothing waits for these, so only the stop's flush delivers them.
            burst(Sink, Sent + ?BURST),
            Sink ! {done, Sent + 2 * ?BURST};
        {synced, Sink} ->
            stream(Node, Sink, Monitor, Sent + ?BURST);
        {'DOWN', Monitor, process, _, _} ->
            timer:sleep(1),
            open(Node)
    end.

burst(Sink, Sent) ->
    Sink ! {Sent + 1, binary:copy(<<1>>, 200000)},
    [Sink ! {Number, <<>>} || Number <- lists:seq(Sent + 2, Sent + ?BURST)].

-spec sink(pid()) -> true.
sink(Sender) ->
    monitor(process, Sender),
    sink(Sender, 0).

sink(Sender, Count) ->
    receive
        {Number, _} when Number =:= Count + 1 ->
            sink(Sender, Number);
        {sync, Count} ->
            Count =:= ?BURST andalso erlang:display(streaming),
            Sender ! {synced, self()},
            sink(Sender, Count);
        {done, Count} ->
            erlang:display({complete, Count});
        Other ->
            erlang:display({lost, Count, element(1, Other)})
    end.
