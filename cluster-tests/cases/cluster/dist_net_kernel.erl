%% nodes/1,2, cookies, and net_kernel's functions: connecting, disconnecting, and subscriptions with
%% each option. Whether the peer is hidden depends on the carrier, so that is never printed.
-module(dist_net_kernel).
-export([main/1]).

-define(NOBODY, 'nobody@127.0.0.1').

main(Peer) ->
    show("alive", {is_alive(), net_kernel:nodename() =:= node(), net_kernel:longnames()}),
    show("state", lists:sort(maps:to_list(maps:remove(name, net_kernel:get_state())))),
    show("ticktime", net_kernel:get_net_ticktime() > 0),
    show("ping ourselves", net_adm:ping(node())),
    show("connect", [net_kernel:connect_node(Node) || Node <- [node(), ?NOBODY, no_host]]),
    show("stop", net_kernel:stop()),
    [show({refused, Options}, net_kernel:monitor_nodes(true, Options))
     || Options <- [loud, [loud], [{node_type, odd}], [{node_type, all}, {node_type, hidden}],
                    #{loud => true}, #{connection_id => 1}]],
    show("not a boolean", net_kernel:monitor_nodes(yes)),
    [show({nodes, Kind}, attempt(fun() -> length(nodes(Kind)) end))
     || Kind <- [this, connected, [], [this, this], odd, [this | this]]],

    Subscriptions = [[{node_type, all}, nodedown_reason],
                     #{node_type => all, connection_id => true, nodedown_reason => true}],
    [ok = net_kernel:monitor_nodes(true, Options) || Options <- Subscriptions],
    Twice = [{node_type, all}],
    [ok = net_kernel:monitor_nodes(On, Twice) || On <- [true, true, false]],
    show("connect to the peer", net_kernel:connect_node(Peer)),
    [{Peer, #{connection_id := Id, node_type := Type}}] =
        nodes(connected, #{connection_id => true, node_type => true}),
    show("its kind lists it", {nodes(Type) =:= [Peer], nodes() =:= nodes(visible)}),
    show("nodeup", events(Peer, Id, Type)),
    show("this", nodes(this, #{connection_id => true, node_type => true})
                 =:= [{node(), #{connection_id => undefined, node_type => this}}]),
    Cookie = erlang:get_cookie(),
    show("cookies", {erpc:call(Peer, erlang, get_cookie, []) =:= Cookie, erlang:set_cookie(Cookie)}),
    show("disconnect", net_kernel:disconnect(Peer)),
    show("nodedown", events(Peer, Id, Type)),

    [ok = net_kernel:monitor_nodes(false, Options) || Options <- Subscriptions],
    ok = net_kernel:monitor_nodes(true),
    ok = net_kernel:monitor_nodes(true, [{node_type, hidden}]),
    true = net_kernel:connect_node(Peer),
    show("just one of the two kinds hears", lists:member(next(), [{nodeup, Peer},
                                            {nodeup, Peer, [{node_type, hidden}]}])),
    show("a new connection", nodes(connected, #{connection_id => true})
                             =/= [{Peer, #{connection_id => Id}}]),
    timer:sleep(100),
    show("left over", mailbox()).

events(Peer, Id, Type) ->
    Plain = fun({connection_id, Own}) when Own =:= Id -> connection_id;
               ({node_type, Own}) when Own =:= Type -> node_type;
               (Other) -> Other
            end,
    Sorted = fun(Info) -> lists:sort(lists:map(Plain, Info)) end,
    lists:sort([case next() of
                    {Tag, Peer, #{} = Info} -> {Tag, map, Sorted(maps:to_list(Info))};
                    {Tag, Peer, Info} -> {Tag, list, Sorted(Info)}
                end || _ <- [1, 2]]).

next() -> receive Msg -> Msg after 30000 -> timeout end.

mailbox() -> receive Msg -> [Msg | mailbox()] after 0 -> [] end.

attempt(Fun) -> try {returned, Fun()} catch Class:Why -> {Class, Why} end.

show(Label, Value) -> io:format("~0p: ~0p~n", [Label, Value]).
