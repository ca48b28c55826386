%% The callers of the Rust functions in visiting.rs.
-module(host).
-export([calls_a_visitor/0, is_robbed/0, floods_with_priority/0]).

-spec calls_a_visitor() -> term().
calls_a_visitor() ->
    [self() ! Message || Message <- [unreadable, {leave, 1}, {take, 2}, {take, 4}]],
    Taken = visitor:take(),
    {Taken, [receive Message -> Message after 5000 -> lost end || _ <- lists:seq(1, 5)]}.

-spec is_robbed() -> term().
is_robbed() ->
    visitor:keep_handle(),
    self() ! {mine, lists:seq(1, 3)},
    self() ! stolen,
    Matched = prim_eval:'receive'(fun(Message) -> visitor:steal(), Message end, 0),
    {messages, Left} = process_info(self(), messages),
    {Matched, Left}.

%% What has been received no longer counts.
-spec floods_with_priority() -> term().
floods_with_priority() ->
    Self = self(),
    {Pid, Ref} = spawn_monitor(fun() ->
        visitor:limit_memory(100000),
        Alias = alias([priority]),
        [begin send(Alias), receive _ -> ok end end || _ <- lists:seq(1, 100)],
        Self ! {alias, Alias},
        receive never -> ok end
    end),
    Alias = receive {alias, It} -> It end,
    erlang:suspend_process(Pid),
    [send(Alias) || _ <- lists:seq(1, 100)],
    receive {'DOWN', Ref, _, _, Why} -> Why after 5000 -> alive end.

send(Alias) ->
    erlang:send(Alias, lists:seq(1, 1000), [priority]).
