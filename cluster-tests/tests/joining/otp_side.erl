%% What the OTP nodes in these tests do. Each function crashes unless all is as it should be.
-module(otp_side).
-export([kv/1, refusals/1, large/1, oversized/1, flood/1, corrupt/1, bad_envelope/1]).
-export([overflow/1, relay/2, traced/1, aliases/1, stale/1, watch/1, echo/0]).

-define(PATIENCE, 30000).

%% Stores a value on a Rust server, and reads it back.
-spec kv(node()) -> pid().
kv(Node) ->
    Server = spawn(Node, demo, kv, []),
    round_trip(Server, {self(), make_ref()}),
    [Node] = nodes(hidden),
    [] = nodes(),
    Server.

round_trip(Server, Value) ->
    ok = gen_server:call(Server, {put, self(), Value}, ?PATIENCE),
    true = {ok, Value} =:= gen_server:call(Server, {get, self()}, ?PATIENCE).

%% A call that will get no answer fails at once, although it has no timeout.
-spec refusals(node()) -> true.
refusals(Node) ->
    Server = kv(Node),
    {{rejected, Why}, _} = exit_of(fun() -> gen_server:call(Server, nonsense, infinity) end),
    {_, _} = binary:match(Why, <<"nonsense">>),
    Careless = spawn(Node, test, careless, []),
    {unanswered, _} = exit_of(fun() -> gen_server:call(Careless, hello, infinity) end),
    round_trip(Server, still_there).

exit_of(Fun) ->
    try Fun() of
        Value -> error({returned, Value})
    catch
        exit:Reason -> Reason
    end.

%% Sizes around the edges of a fragment, and then many senders at once.
-spec large(node()) -> ok.
large(Node) ->
    Server = kv(Node),
    Sizes = [N * 65536 - Less || N <- [1, 2], Less <- lists:seq(0, 160)] ++ [9 bsl 20],
    Bytes = rand:bytes(9 bsl 20),
    [round_trip(Server, binary:part(Bytes, 0, Size)) || Size <- Sizes],
    Senders = [
        spawn_monitor(fun() -> round_trip(Server, {binary:part(Bytes, N, 500000), lists:seq(1, N)}) end)
     || N <- lists:seq(1, 30)
    ],
    lists:foreach(fun({_, Monitor}) -> normal = down(Monitor) end, Senders).

%% The node takes messages of 1 MiB at most.
-spec oversized(node()) -> true.
oversized(Node) ->
    Server = kv(Node),
    monitor_node(Node, true),
    Large = binary:copy(<<1>>, 3 bsl 20),
    {{rejected, _}, _} = exit_of(fun() -> gen_server:call(Server, {get, Large}, infinity) end),
    round_trip(Server, after_it),
    Monitor = monitor(process, Server),
    exit(Server, Large),
    system_limit = down(Monitor),
    is_still_up(Node),
    {anybody, Node} ! Large,
    nodedown(Node).

%% Begins more large messages than the node will hold, and finishes none.
-spec flood(node()) -> ok.
flood(Node) ->
    Server = kv(Node),
    monitor_node(Node, true),
    Part = [control({2, '', Server}), binary:copy(<<0>>, 60000)],
    [inject(Node, [<<131, 69, Sequence:64, 9:64, 0>>, Part]) || Sequence <- lists:seq(1, 50)],
    nodedown(Node).

%% Sends two payloads that are no terms, between two that are.
-spec corrupt(node()) -> true.
corrupt(Node) ->
    Server = kv(Node),
    monitor_node(Node, true),
    Head = [<<131, 68, 0>>, control({6, self(), '', printer})],
    {printer, Node} ! before,
    round_trip(Server, flushed),
    inject(Node, [Head, <<104, 3, 97>>]),
    inject(Node, [Head, <<255>>]),
    {printer, Node} ! 'after',
    round_trip(Server, flushed),
    is_still_up(Node).

-spec bad_envelope(node()) -> pid().
bad_envelope(Node) ->
    Server = kv(Node),
    monitor_node(Node, true),
    inject(Node, [<<131, 68, 0>>, control({1, Server, Server})]),
    nodedown(Node),
    kv(Node).

%% Writes a frame to the socket of this node's own connection.
inject(Node, Frame) ->
    [_ = inet_tcp:send(Socket, Frame) || {N, Socket} <- erlang:system_info(dist_ctrl), N =:= Node],
    ok.

control(Term) ->
    <<131, Bytes/binary>> = term_to_binary(Term),
    Bytes.

%% An Erlang sender can't be made to wait for a mailbox, so it passes the bound up to the hard cap.
-spec overflow(node()) -> true.
overflow(Node) ->
    {ok, Deaf} = erpc:call(Node, test, bounded, [100]),
    monitor_node(Node, true),
    Monitor = monitor(process, Deaf),
    [Deaf ! N || N <- lists:seq(1, 90)],
    true = erpc:call(Node, erlang, is_process_alive, [Deaf]),
    [Deaf ! N || N <- lists:seq(1, 20)],
    mailbox_overflow = down(Monitor),
    is_still_up(Node).

%% Has `Near' pass terms on to `Far', which it reaches over gRPC, and hand them back.
-spec relay(node(), node()) -> true.
relay(Near, Far) ->
    Self = self(),
    Closure = fun(X) -> {X, Self} end,
    Theirs = erpc:call(Near, erpc, call, [Far, erlang, self, []]),
    Far = node(Theirs),
    Terms = [Self, Theirs, make_ref(), alias(), hd(erlang:ports()), Closure, fun lists:sort/1 | records()],
    Terms = erpc:call(Near, erpc, call, [Far, erlang, hd, [[Terms]]]),
    {7, Self} = erpc:call(Near, erpc, call, [Far, erlang, apply, [Closure, [7]]]),
    round_trip(kv(Near), Terms).

%% Written as bytes, since older releases have no syntax for one.
records() ->
    [binary_to_term(<<131, 67, 1:32, 1, 119, 1, "m", 119, 1, "r", 119, 1, "f", 97, 7>>) || release() >= 29].

release() ->
    list_to_integer(erlang:system_info(otp_release)).

%% Every signal that has a second form with a trace token.
-spec traced(node()) -> ok.
traced(Node) ->
    _ = seq_trace:set_token(label, 17),
    {Server, Monitor} = spawn_monitor(Node, demo, kv, []),
    round_trip(Server, traced),
    Echo = spawn(Node, ?MODULE, echo, []),
    true = erpc:call(Node, erlang, register, [echo, Echo]),
    {echo, Node} ! self(),
    receive {alias, Alias} -> Alias ! self() end,
    receive {alias, _} -> exit(Server, enough) end,
    enough = down(Monitor),
    Linked = monitor(process, Echo),
    spawn(fun() -> link(Echo), _ = seq_trace:set_token(label, 18), exit(linked) end),
    linked = down(Linked),
    ok.

%% From OTP 28 on, an exit signal can go to an alias, and a message can have priority.
-spec aliases(node()) -> ok.
aliases(Node) ->
    aliases(Node, release()).

aliases(_, Release) when Release < 28 ->
    ok;
aliases(Node, _) ->
    {Echo, Monitor} = spawn_monitor(Node, ?MODULE, echo, []),
    ok = apply(erlang, send, [Echo, self(), [priority]]),
    receive {alias, Alias} -> apply(erlang, exit, [Alias, by_alias]) end,
    by_alias = down(Monitor),
    {Local, LocalMonitor} = spawn_monitor(?MODULE, echo, []),
    Local ! self(),
    receive {alias, LocalAlias} -> erpc:call(Node, erlang, exit, [LocalAlias, by_alias]) end,
    by_alias = down(LocalMonitor),
    ok.

-spec echo() -> no_return().
echo() ->
    receive From -> From ! {alias, alias()} end,
    echo().

%% Processes on `Node' link to one of this node's earlier run, and unlink or exit before they hear
%% that it is gone.
-spec stale(node()) -> true.
stale(Node) ->
    Server = kv(Node),
    monitor_node(Node, true),
    Bytes = term_to_binary(self()),
    <<Head:(byte_size(Bytes) - 4)/binary, Creation:32>> = Bytes,
    Old = binary_to_term(<<Head/binary, (Creation bxor 1):32>>),
    Relink = fun() ->
        process_flag(trap_exit, true),
        link(Old),
        unlink(Old),
        link(Old),
        receive {'EXIT', Old, Reason} -> Reason end
    end,
    noproc = erpc:call(Node, Relink, ?PATIENCE),
    {_, Monitor} = spawn_monitor(Node, erlang, link, [Old]),
    true = lists:member(down(Monitor), [normal, noproc]),
    round_trip(Server, still_there),
    is_still_up(Node).

%% Ties a process to `Node' in every way, and has it print what it hears when that is lost.
-spec watch(node()) -> ok.
watch(Node) ->
    Parent = self(),
    spawn(fun() ->
        process_flag(trap_exit, true),
        monitor_node(Node, true),
        {Pid, Monitor} = spawn_opt(Node, demo, kv, [], [link, monitor]),
        Parent ! watching,
        Exit = receive {'EXIT', Pid, Reason} -> Reason end,
        io:format("~p ~p ~p~n", [Exit, down(Monitor), receive {nodedown, Node} -> nodedown end])
    end),
    receive watching -> ok end.

down(Monitor) ->
    receive {'DOWN', Monitor, process, _, Reason} -> Reason after ?PATIENCE -> error(no_down) end.

nodedown(Node) ->
    receive {nodedown, Node} -> ok after ?PATIENCE -> error(no_nodedown) end.

is_still_up(Node) ->
    receive {nodedown, Node} -> error(nodedown) after 0 -> true end.
