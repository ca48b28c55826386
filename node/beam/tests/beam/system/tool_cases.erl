%% What monitoring tools ask for. Each function gives the same on OTP.
-module(tool_cases).
-export([settings/0, settings_end_with_their_receiver/0, large_heap/0, long_message_queue/0,
         busy_port/0, io/0, microstates/0, limits/0]).

-spec settings() -> term().
settings() ->
    Events = [busy_port, busy_dist_port, {long_gc, 0}, {long_schedule, 9000}, {large_heap, 1 bsl 30},
              {long_message_queue, {5, 1000}}],
    Before = erlang:system_monitor(self(), Events),
    {Receiver, Kept} = erlang:system_monitor(undefined),
    Bad = [[nothing], [{long_gc, -1}], [{long_message_queue, {5, 5}}], busy_port],
    {Before, Receiver =:= self(), lists:sort(Kept), erlang:system_monitor(),
     [try erlang:system_monitor({self(), List}) catch error:Why -> Why end || List <- Bad]}.

-spec settings_end_with_their_receiver() -> term().
settings_end_with_their_receiver() ->
    {Pid, Ref} = spawn_monitor(fun() -> erlang:system_monitor(self(), [busy_port]) end),
    receive {'DOWN', Ref, _, _, _} -> ok end,
    {erlang:system_monitor(), try erlang:system_monitor(Pid, [busy_port]) catch error:Why -> Why end}.

-spec large_heap() -> term().
large_heap() ->
    monitored([{large_heap, 100000}], fun() ->
        Pid = spawn(fun() -> List = lists:duplicate(60000, x), garbage_collect(), exit(List) end),
        [Key || {Key, _} <- event(Pid, large_heap)]
    end).

-spec long_message_queue() -> term().
long_message_queue() ->
    monitored([{long_message_queue, {1, 50}}], fun() ->
        Pid = spawn_link(fun() ->
            receive go -> [receive N -> N end || N <- lists:seq(1, 50)] end,
            receive stop -> ok end
        end),
        [Pid ! N || N <- lists:seq(1, 50)],
        Long = event(Pid, long_message_queue),
        Pid ! go,
        Short = event(Pid, long_message_queue),
        Pid ! stop,
        {Long, Short}
    end).

-spec busy_port() -> term().
busy_port() ->
    monitored([busy_port], fun() ->
        Port = open_port({spawn, "cat >/dev/null"}, [out]),
        Pid = spawn(fun Flood() -> port_command(Port, <<0:8000000>>), Flood() end),
        Busy = event(Pid, busy_port),
        exit(Pid, kill),
        Busy =:= Port
    end).

-spec io() -> term().
io() ->
    {{input, In}, {output, Out}} = statistics(io),
    Cat = open_port({spawn, "cat"}, [{packet, 2}]),
    port_command(Cat, <<0:8000>>),
    receive {Cat, {data, _}} -> ok end,
    {{input, InAfter}, {output, OutAfter}} = statistics(io),
    {InAfter - In >= 1000, OutAfter - Out >= 1000}.

-spec microstates() -> term().
microstates() ->
    Flags = [erlang:system_flag(microstate_accounting, Flag) || Flag <- [reset, true]],
    timer:sleep(5),
    WasOn = erlang:system_flag(microstate_accounting, false),
    [Counters] = [It || #{type := scheduler, id := 1, counters := It} <- statistics(microstate_accounting)],
    {Flags, WasOn, lists:sort(maps:keys(Counters)), lists:sum(maps:values(Counters)) > 0}.

-spec limits() -> term().
limits() ->
    {proplists:get_value(max_fds, hd(erlang:system_info(check_io))),
     [erlang:system_info(Limit) > erlang:system_info(Count)
      || {Limit, Count} <- [{port_limit, port_count}, {ets_limit, ets_count}]],
     lists:keydelete(time, 1, erlang:system_info(os_system_time_source)),
     tuple_size(erlang:system_info(scheduler_bindings)) =:= erlang:system_info(schedulers)}.

monitored(Events, Fun) ->
    erlang:system_monitor(self(), Events),
    try Fun() after erlang:system_monitor(undefined) end.

event(Pid, Event) -> receive {monitor, Pid, Event, Details} -> Details after 30000 -> timeout end.
