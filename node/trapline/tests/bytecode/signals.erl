%% Each exported function must give what it gives on OTP, in a process of its own.
-module(signals).
-export([sends/0, send_options/0, bad_sends/0, links/0, links_to_the_dead/0, exits/0, exits_to_self/0,
         bad_signals/0, monitors/0, late_monitors/0, monitor_aliases/0, demonitors/0, bad_monitors/0,
         aliases/0, names/0, spawns/0, spawn_options/0, spawn_requests/0, group_leaders/0,
         timers/0, bad_timers/0, priority_messages/0, priority_signals/0,
         inspected_priority_message/0]).
-import(probe, [call/2, calls/2, dead/0, flush/0, idle/0, outcome/1, plain/1, stranger/0]).

-spec sends() -> term().
sends() ->
    register(me, self()),
    Large = lists:seq(1, 20000),
    [To ! N || {N, To} <- lists:enumerate([self(), me, {me, node()}, alias(), dead(), make_ref()])],
    me ! Large,
    {free, node()} ! lost,
    flush() =:= [1, 2, 3, 4, Large].

-spec send_options() -> term().
send_options() ->
    Options = [[], [noconnect], [nosuspend], [nosuspend, noconnect], [bad], [noconnect | x], x],
    Sent = calls(send, [[To, x, O] || To <- [self(), dead(), free], O <- Options]),
    {Sent, call(send, [stranger(), x, [noconnect]]), erlang:send_nosuspend(self(), y), flush()}.

-spec bad_sends() -> term().
bad_sends() ->
    calls(send, [[To, x] || To <- [1, "a", free, {a}, {a, 1}, {1, a}, {a, b}, {a, b@c}, stranger()]]).

-spec links() -> term().
links() ->
    process_flag(trap_exit, true),
    [A, B] = [idle(), idle()],
    Made = [link(A), link(A), link(self()), erlang:link(B, []), unlink(B), unlink(B)],
    Linked = process_info(self(), links) =:= {links, [A]},
    [exit(P, stop) || P <- [B, A]],
    {Made, Linked, receive {'EXIT', A, Why} -> Why end, flush()}.

-spec links_to_the_dead() -> term().
links_to_the_dead() ->
    Traps = fun(P) -> process_flag(trap_exit, true), link(P), receive M -> plain(M) end end,
    [call(link, [dead()]), outcome(fun() -> Traps(dead()) end), outcome(fun() -> Traps(stranger()) end),
     outcome(fun() -> link(stranger()), receive after infinity -> ok end end)].

-spec exits() -> term().
exits() ->
    [outcome(fun() ->
         Self = self(),
         process_flag(trap_exit, Traps),
         {_, Ref} = spawn_monitor(fun() -> erlang:Signal(Self, Reason) end),
         receive {'DOWN', Ref, _, _, _} -> plain(flush()) end
     end) || Signal <- [exit, exit_signal], Traps <- [true, false], Reason <- [normal, kill, {x}]].

-spec exits_to_self() -> term().
exits_to_self() ->
    Parent = self(),
    [{outcome(fun() ->
          process_flag(trap_exit, Traps),
          erlang:Signal(self(), Reason),
          [Parent ! survived || Signal =:= exit],
          plain(flush())
      end), flush()} || Signal <- [exit, exit_signal], Traps <- [true, false], Reason <- [normal, kill, x]].

-spec bad_signals() -> term().
bad_signals() ->
    Targets = [a, {a, node()}, 1, make_ref()],
    [calls(F, [[T] || T <- Targets]) || F <- [link, unlink]]
        ++ [calls(exit, [[T, x] || T <- [dead(), stranger() | Targets]]),
            calls(exit, [[dead(), x, O] || O <- [[], [priority], [x], x]]),
            calls(link, [[self(), O] || O <- [[priority], [x], x]]),
            calls(unlink, [[dead()], [stranger()]])].

-spec monitors() -> term().
monitors() ->
    P = idle(),
    register(watched, P),
    Targets = [P, watched, {watched, node()}, free, dead(), stranger()],
    Refs = [monitor(process, T, O) || T <- Targets, O <- [[], [{tag, {my, "tag"}}]]],
    exit(P, {over, 1.5}),
    [receive {_, R, _, _, _} = Down -> plain(Down) end || R <- Refs].

-spec late_monitors() -> term().
late_monitors() ->
    P = idle(),
    register(doomed, P),
    exit(P, kill),
    Ref = monitor(process, P),
    {is_process_alive(P), receive {'DOWN', Ref, _, _, Why} -> Why end, whereis(doomed),
     register(doomed, self())}.

-spec monitor_aliases() -> term().
monitor_aliases() ->
    Down = fun(P, _) -> Ref = monitor(process, P), exit(P, x), receive {_, Ref, _, _, _} -> ok end end,
    Steps = [fun(_, R) -> R ! first, ok end, fun(_, R) -> demonitor(R, [info]) end,
             fun(_, R) -> unalias(R) end, Down],
    [outcome(fun() ->
         P = idle(),
         R = monitor(process, P, [{alias, Mode}]),
         Done = Step(P, R),
         Before = flush(),
         R ! second,
         After = flush(),
         plain({Done, Before, After, unalias(R), demonitor(R, [info])})
     end) || Mode <- [explicit_unalias, demonitor, reply_demonitor], Step <- Steps].

-spec demonitors() -> term().
demonitors() ->
    Fired = fun() ->
        [Ref, Later] = [monitor(process, P) || P <- [dead()], _ <- [1, 2]],
        receive {_, Later, _, _, _} -> Ref end
    end,
    Makers = [fun() -> monitor(process, idle()) end, Fired, fun make_ref/0],
    [{call(demonitor, [Make(), O]), length(flush())}
     || Make <- Makers, O <- [[], [flush], [info], [flush, info], [x], x]].

-spec bad_monitors() -> term().
bad_monitors() ->
    Pairs = [[process, 1], [process, make_ref()], [process, {a, b@c}], [process, {a, b}], [process, {a, 1}],
             [port, self()], [port, free], [time_offset, clock_service], [time_offset, x], [x, self()]],
    Options = [[x], [{alias, x}], [{tag}], [priority], x],
    {calls(monitor, Pairs), calls(monitor, [[process, self(), O] || O <- Options]),
     calls(demonitor, [[x], [self()]]), receive Down -> plain(Down) end}.

-spec aliases() -> term().
aliases() ->
    Made = [alias(O) || O <- [[], [reply], [reply, explicit_unalias], [priority]]],
    [A ! {N, Round} || Round <- [1, 2], {N, A} <- lists:enumerate(Made)],
    Foreign = outcome(fun() -> unalias(hd(Made)) end),
    {flush(), Foreign, [unalias(A) || A <- Made ++ Made], calls(alias, [[[x]], [x]]), call(unalias, [x])}.

-spec names() -> term().
names() ->
    [P, Q] = [idle(), idle()],
    Pairs = [[one, P], [one, Q], [two, P], [undefined, Q], [two, dead()], [two, stranger()], [1, Q], [two, x]],
    {calls(register, Pairs), whereis(one) =:= P, lists:member(one, registered()),
     calls(unregister, [[one], [one], [1]]), calls(whereis, [[one], [1]])}.

-spec spawns() -> term().
spawns() ->
    process_flag(trap_exit, true),
    Arguments = [[fun() -> ok end], [x], [lists, seq, [1, 2]], [lists, seq, [1 | 2]], [1, a, []], [a, 1, []],
                 [node(), fun() -> ok end], [node(), lists, seq, [1, 2]]],
    {[calls(F, Arguments) || F <- [spawn, spawn_link, spawn_monitor]],
     [call(F, [fun(_) -> ok end]) || F <- [spawn_link, spawn_monitor]]}.

-spec spawn_options() -> term().
spawn_options() ->
    Items = [priority, fullsweep_after, message_queue_data, max_heap_size, async_dist],
    Good = [[], [{priority, high}, {priority, low}], [{fullsweep_after, 3}], [{message_queue_data, off_heap}],
            [{max_heap_size, 5000}], [{max_heap_size, #{size => 900, kill => false}}], [{async_dist, true}]],
    Others = [[link], [{link, []}], [monitor], [{monitor, [{tag, t}]}], [{min_heap_size, 10}], [{monitor, x}],
              [{priority, x}], [{min_heap_size, -1}], [{max_heap_size, 5}], [{max_heap_size, #{}}],
              [{max_heap_size, #{size => 900, x => 1}}], [{reply, no}], [{error_handler, x}], [x], [link | x], x],
    {[process_info(spawn_opt(timer, sleep, [1000], O), Items) || O <- Good],
     calls(spawn_opt, [[fun() -> ok end, O] || O <- Others])}.

-spec spawn_requests() -> term().
spawn_requests() ->
    Options = [[], [monitor], [{reply_tag, t}, {monitor, [{tag, d}]}], [{reply, no}, monitor],
               [{reply, error_only}], [{reply, success_only}, x], [x, {reply_tag, t}], [{priority, x}], x],
    [outcome(fun() ->
         Self = self(),
         Request = call(spawn_request, [fun() -> Self ! hello end, O]),
         {Request, plain(quiet())}
     end) || O <- Options] ++ [call(spawn_request, [a, b, c]), spawn_request_abandon(spawn_request(fun() -> ok end))].

quiet() -> receive M -> [M | quiet()] after 100 -> [] end.

-spec group_leaders() -> term().
group_leaders() ->
    [Leader, Other] = [idle(), idle()],
    Default = process_info(Other, group_leader) =:= {group_leader, group_leader()},
    Set = calls(group_leader, [[Leader, self()], [Leader, Other], [Leader, dead()], [x, Other], [Leader, x]]),
    {Default, Set, [process_info(P, group_leader) =:= {group_leader, Leader} || P <- [self(), Other, idle()]]}.

-spec timers() -> term().
timers() ->
    Soon = erlang:monotonic_time(millisecond) + 20,
    [erlang:send_after(Soon, self(), N, [{abs, true}]) || N <- [1, 2, 3]],
    Started = erlang:start_timer(0, by_name, hello, []),
    Named = erlang:start_timer(30, by_name, hello),
    _ = erlang:cancel_timer(Started),
    register(by_name, self()),
    Order = [receive N when is_integer(N) -> N end || _ <- [1, 2, 3]],
    receive {timeout, Named, hello} -> flush() end,
    Long = fun() -> erlang:send_after(100000, self(), never) end,
    Round = fun(Left) when is_integer(Left) -> Left > 50000 andalso Left =< 100001; (Other) -> Other end,
    Options = [[], [{info, false}], [{async, true}], [{async, true}, {info, false}]],
    Cancelled = [Round(erlang:cancel_timer(Long(), O)) || O <- Options],
    Told = receive {cancel_timer, _, Left} -> Round(Left) end,
    Read = {erlang:read_timer(Long(), [{async, true}]), receive {read_timer, _, Time} -> Round(Time) end},
    Foreign = Long(),
    {Order, Cancelled, Told, Read, outcome(fun() -> Round(erlang:cancel_timer(Foreign)) end),
     erlang:read_timer(Foreign), erlang:cancel_timer(Named), erlang:read_timer(erlang:send_after(9999, dead(), x))}.

-spec bad_timers() -> term().
bad_timers() ->
    Options = [[{abs, x}], [abs], [{x, true}], x],
    [calls(send_after, [[T, self(), x] || T <- [-1, 1.0, infinity, 1 bsl 40, 1 bsl 50, 1 bsl 70]]),
     calls(start_timer, [[1, To, x] || To <- [stranger(), {a, node()}, make_ref(), 1]]),
     calls(send_after, [[1, free, x, O] || O <- Options])
     | [calls(F, [[x], [make_ref()] | [[make_ref(), O] || O <- Options]]) || F <- [cancel_timer, read_timer]]].

-spec priority_messages() -> term().
priority_messages() ->
    Before = process_info(self(), priority_messages),
    [Urgent, Once, Plain] = [alias(O) || O <- [[priority], [priority, reply], []]],
    self() ! ordinary,
    none = receive absent -> found after 0 -> none end,
    Sends = [{Urgent, [priority]}, {Urgent, []}, {Plain, [priority]}, {self(), [priority]}, {Once, [priority]},
             {Once, [priority]}],
    outcome(fun() -> [erlang:send(To, N, O) || {N, {To, O}} <- lists:enumerate(Sends)] end),
    Ref = make_ref(),
    erlang:send(Urgent, {Ref, late}, [priority]),
    Seen = plain(process_info(self(), [message_queue_len, messages, priority_messages])),
    {Before, Seen, receive {Ref, Late} -> Late end, flush(), unalias(Urgent), process_info(self(), priority_messages)}.

-spec priority_signals() -> term().
priority_signals() ->
    process_flag(trap_exit, true),
    self() ! ordinary,
    [Linked, Relinked, Watched] = [idle(), idle(), idle()],
    [erlang:link(P, [priority]) || P <- [Linked, Relinked]],
    link(Relinked),
    monitor(process, Watched, [priority]),
    Spawned = spawn_opt(timer, sleep, [infinity], [{link, [priority]}]),
    [begin
         Ref = monitor(process, P),
         exit(P, Why),
         receive {'DOWN', Ref, _, _, _} -> timer:sleep(20) end
     end || {P, Why} <- [{Relinked, relinked}, {Linked, linked}, {Watched, watched}, {Spawned, spawned}]],
    Alias = alias([priority]),
    outcome(fun() -> [erlang:exit(Alias, O, O) || O <- [[], [priority]]] end),
    plain(flush()).

%% Another reader of the mailbox sees a priority message before the receive that waits for it does.
-spec inspected_priority_message() -> term().
inspected_priority_message() ->
    Me = self(),
    Waiter = spawn(fun() ->
        Me ! alias([priority]),
        receive wanted -> Me ! taken end
    end),
    Alias = receive A when is_reference(A) -> A end,
    erlang:send(Alias, unwanted, [priority]),
    timer:sleep(20),
    erlang:suspend_process(Waiter),
    erlang:send(Alias, wanted, [priority]),
    Seen = process_info(Waiter, messages),
    erlang:resume_process(Waiter),
    {Seen, receive taken -> taken after 10000 -> missed end}.
