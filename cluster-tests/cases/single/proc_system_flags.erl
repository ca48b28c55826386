%% System flags set what new processes start with, and take schedulers offline.
-module(proc_system_flags).
-export([main/0]).

main() ->
    Old = erlang:system_flag(max_heap_size, #{size => 100000, kill => true, error_logger => false}),
    show(plain, limit_of(spawn(timer, sleep, [infinity]))),
    show(own_size, limit_of(spawn_opt(timer, sleep, [infinity], [{max_heap_size, 50000}]))),
    erlang:system_flag(max_heap_size, Old),
    show(restored, limit_of(spawn(timer, sleep, [infinity]))),

    All = erlang:system_flag(schedulers_online, 1),
    show(online, {erlang:system_info(schedulers_online), schedulers_used()}),
    show(was, erlang:system_flag(schedulers_online, All)),
    show(too_many, try erlang:system_flag(schedulers_online, All + 1) catch error:Why -> Why end),
    show(block, [erlang:system_flag(multi_scheduling, It) || It <- [block_normal, block, unblock]]),
    show(blocked, {erlang:system_info(normal_multi_scheduling_blockers) =:= [self()], schedulers_used()}),
    show(unblock, erlang:system_flag(multi_scheduling, unblock_normal)),

    Counters = counters:new(2, [write_concurrency]),
    in_parallel(fun() -> [counters:add(Counters, 2, 3) || _ <- lists:seq(1, 100)] end),
    Sum = counters:get(Counters, 2),
    counters:put(Counters, 2, -5),
    show(counters, {Sum, counters:get(Counters, 1), counters:get(Counters, 2)}).

limit_of(Pid) ->
    {_, #{size := Size, error_logger := Logs}} = process_info(Pid, max_heap_size),
    {Size, Logs}.

schedulers_used() ->
    lists:usort(in_parallel(fun() -> erlang:yield(), erlang:system_info(scheduler_id) end)).

in_parallel(Fun) ->
    Refs = [element(2, spawn_monitor(fun() -> exit(Fun()) end)) || _ <- lists:seq(1, 20)],
    [receive {'DOWN', Ref, _, _, Result} -> Result end || Ref <- Refs].

show(Label, Value) -> io:format("~w: ~w~n", [Label, Value]).
