%% Each exported function must give what it gives on OTP, in a process of its own.
-module(insight).
-export([flags/0, error_handlers/0, information/0, own_information/0, shapes/0, bad_information/0, sensitive/0,
         hibernation/0, listing/0, collecting/0, binary_limit/0, suspension/0, clocks/0, calendar/0,
         system/0, statistics/0, memory/0, trace_depth/0, bad_halts/0]).
-export([undefined_function/3, wait/1]).
-import(probe, [call/2, calls/2, dead/0, idle/0, outcome/1, plain/1, stranger/0]).

-spec undefined_function(module(), atom(), list()) -> term().
undefined_function(Module, Function, Args) -> {handled, Module, Function, Args}.

-spec wait(term()) -> term().
wait(Message) -> receive Message -> ok end.

await(P, Item) ->
    case process_info(P, element(1, Item)) of
        Item -> ok;
        _ -> timer:sleep(1), await(P, Item)
    end.

-spec flags() -> term().
flags() ->
    Settings = [{trap_exit, true}, {priority, low}, {max_heap_size, 100000}, {message_queue_data, off_heap},
                {fullsweep_after, 9}, {sensitive, true}, {save_calls, 5}, {async_dist, true},
                {min_heap_size, 987}, {min_bin_vheap_size, 75113}, {nonsense, true}],
    P = idle(),
    {[calls(process_flag, [[F, V], [F, V], [F, -1], [F, "x"]]) || {F, V} <- Settings],
     calls(process_flag, [[P, save_calls, 3], [P, save_calls, 0], [P, trap_exit, true], [dead(), save_calls, 1]])}.

-spec error_handlers() -> term().
error_handlers() ->
    Old = process_flag(error_handler, ?MODULE),
    Result = apply(binary_to_atom(<<"absent">>, utf8), f, [1]),
    {Old, Result, process_flag(error_handler, Old)}.

-spec information() -> term().
information() ->
    [Self, Other] = [self(), idle()],
    P = spawn_link(fun() ->
        proc_lib:set_label({my, label}),
        put(key, "value"),
        register(informant, self()),
        monitor(process, Other),
        Self ! ready,
        try wait(stop) after put(key, gone) end
    end),
    wait(ready),
    monitor(process, P),
    [P ! M || M <- [one, {two}]],
    await(P, {status, waiting}),
    Items = [status, current_function, current_location, initial_call, registered_name, links, monitors,
             monitored_by, messages, message_queue_len, label, {dictionary, key}, {dictionary, none}, catchlevel,
             error_handler, trap_exit, suspending, last_calls, trace, sequential_trace_token, priority_messages],
    {plain(process_info(P, Items)), process_info(P, parent) =:= {parent, Self},
     [F || {?MODULE, F, _, _} <- element(2, process_info(P, current_stacktrace))]}.

-spec own_information() -> term().
own_information() ->
    put(key, [1]),
    self() ! note,
    Items = [status, dictionary, {dictionary, key}, label, registered_name, messages, current_function, []],
    [process_info(self(), Item) || Item <- [Items -- [[]] | Items]].

-spec shapes() -> term().
shapes() ->
    P = spawn(?MODULE, wait, [never]),
    Counts = [heap_size, total_heap_size, stack_size, memory, reductions],
    {[Key || {Key, _} <- process_info(P)], [is_integer(N) || {_, N} <- process_info(P, Counts)],
     [Key || {Key, _} <- element(2, process_info(P, garbage_collection))], process_info(P, initial_call),
     is_binary(element(2, process_info(P, backtrace))), register(shaped, P), hd(process_info(P))}.

-spec bad_information() -> term().
bad_information() ->
    Items = [status, [], x, [status, x], [status | x], {dictionary}, {x, y}, sensitive],
    {calls(process_info, [[P, I] || P <- [self(), dead(), stranger(), x], I <- Items]),
     [calls(F, [[dead()], [stranger()], [x]]) || F <- [process_info, is_process_alive]]}.

-spec sensitive() -> term().
sensitive() ->
    Self = self(),
    P = spawn(fun() -> process_flag(sensitive, true), put(a, b), self() ! secret, Self ! ready, wait(never) end),
    wait(ready),
    process_info(P, [messages, dictionary, {dictionary, a}, backtrace, current_stacktrace]).

-spec hibernation() -> term().
hibernation() ->
    P = spawn(fun() -> erlang:hibernate(?MODULE, wait, [never]) end),
    await(P, {current_function, {erlang, hibernate, 3}}),
    P ! wake,
    await(P, {current_function, {?MODULE, wait, 1}}).

-spec listing() -> term().
listing() ->
    All = fun All(I) -> case erlang:processes_next(I) of {P, Next} -> [P | All(Next)]; none -> [] end end,
    Pids = [self(), idle(), dead()],
    [[lists:member(P, List) || P <- Pids] || List <- [processes(), All(erlang:processes_iterator())]].

-spec collecting() -> term().
collecting() ->
    Options = [[], [{type, minor}], [{async, id}], [x], x],
    {calls(garbage_collect, [[P, O] || P <- [self(), idle(), dead(), stranger(), x], O <- Options]),
     lists:sort([receive {garbage_collect, id, Done} -> Done end || _ <- [1, 2, 3]]),
     calls(bump_reductions, [[0], [1 bsl 40], [-1], [x]])}.

-spec binary_limit() -> term().
binary_limit() ->
    [outcome(fun() ->
         process_flag(max_heap_size, #{size => 50000, error_logger => false, include_shared_binaries => Counts}),
         Held = [<<N:800000>> || N <- lists:seq(1, 50)],
         [garbage_collect() || _ <- [1, 2]],
         length(Held)
     end) || Counts <- [true, false]].

-spec suspension() -> term().
suspension() ->
    Self = self(),
    P = spawn(fun Echo() -> receive M -> Self ! M, Echo() end end),
    Suspended = calls(suspend_process, [[P], [P, []], [P, [unless_suspending]], [self()], [dead()], [P, [x]]]),
    P ! echo,
    Seen = plain({process_info(P, status), process_info(Self, suspending)}),
    Early = {erlang:resume_process(P), receive echo -> early after 20 -> none end},
    Resumed = {calls(resume_process, [[P], [P], [x]]), wait(echo)},
    outcome(fun() -> erlang:suspend_process(P) end),
    P ! again,
    wait(again),
    erlang:suspend_process(P, [{asynchronous, tag}]),
    {Suspended, Seen, Early, Resumed, receive {tag, State} -> State end, exit(P, kill), is_process_alive(P)}.

-spec clocks() -> term().
clocks() ->
    Units = [second, millisecond, micro_seconds, native, perf_counter, 7, 1 bsl 40, 0, -1, 1.0, minute],
    Near = fun(A, B) -> abs(A - B) < 60 end,
    Seconds = fun({Mega, Whole, Micro}) when Micro < 1000000 -> Mega * 1000000 + Whole end,
    Now = os:system_time(second),
    Unique = [erlang:unique_integer([positive, monotonic]) || _ <- [1, 2, 3]],
    {[[is_integer(T) || T <- calls(F, [[U] || U <- Units])] || F <- [monotonic_time, system_time, time_offset]],
     [Near(Now, T) || T <- [Seconds(erlang:timestamp()), Seconds(os:timestamp()), Seconds(call(now, [])),
                            erlang:monotonic_time(second) + erlang:time_offset(second), erlang:system_time(7) div 7,
                            erlang:universaltime_to_posixtime(erlang:universaltime())]],
     erlang:convert_time_unit(-1500, millisecond, second), erlang:convert_time_unit(3, second, native),
     [0 | Unique] =:= lists:usort([0 | Unique]), calls(unique_integer, [[[x]], [x]])}.

-spec calendar() -> term().
calendar() ->
    Dates = [{2024, 2, 29}, {2023, 2, 29}, {1970, 1, 2}, {1975, 7, 1}, {1800, 1, 1}, {9999, 12, 31}, {2020, 13, 1},
             {2021, 3, 28}, {2021, 7, 1}, {2021, 10, 31}, {2020, 0, 1}, x],
    Moments = [{D, T} || D <- Dates, T <- [{0, 0, 0}, {12, 59, 59}, {24, 0, 0}, {1, 1, 60}]],
    {[[{M, call(F, [M])} || M <- Moments]
      || F <- [universaltime_to_localtime, localtime_to_universaltime, universaltime_to_posixtime]],
     calls(posixtime_to_universaltime, [[S] || S <- [0, -1, 951782400, 1 bsl 35, 1 bsl 70, x]]),
     calls(localtime_to_universaltime, [[hd(Moments), Dst] || Dst <- [false, undefined, x]]),
     calendar:local_time_to_universal_time_dst({{2021, 10, 31}, {2, 30, 0}})}.

-spec system() -> term().
system() ->
    Same = [otp_release, version, compat_rel, machine, os_type, os_version, wordsize, {wordsize, external}, endian,
            fullsweep_after, min_heap_size, max_heap_size, garbage_collection, message_queue_data, x, {x, y}, 1],
    Counts = [schedulers, schedulers_online, scheduler_id, process_count, process_limit, atom_count, atom_limit,
              logical_processors, creation, start_time, end_time, port_count, ets_count],
    {calls(system_info, [[I] || I <- Same]), [is_integer(erlang:system_info(I)) || I <- Counts],
     lists:sublist(erlang:system_info(system_version), 13), calls(system_flag, [[x, 1], [backtrace_depth, x]])}.

-spec statistics() -> term().
statistics() ->
    Shape = fun S(T) when is_tuple(T) -> [S(E) || E <- tuple_to_list(T)]; S([H | _]) -> S(H); S(N) -> is_integer(N) end,
    Items = [reductions, exact_reductions, runtime, wall_clock, run_queue, run_queue_lengths, active_tasks,
             total_active_tasks, context_switches, garbage_collection, scheduler_wall_time, x],
    Grows = fun(Item) ->
        Before = element(1, statistics(Item)),
        [garbage_collect() andalso erlang:yield() || _ <- lists:seq(1, 10)],
        element(1, statistics(Item)) > Before
    end,
    {[Shape(call(statistics, [I])) || I <- Items], [Grows(I) || I <- [reductions, garbage_collection]],
     erlang:system_flag(scheduler_wall_time, true), Shape(statistics(scheduler_wall_time))}.

-spec memory() -> term().
memory() ->
    Self = self(),
    Before = erlang:memory(processes),
    P = spawn(fun() -> List = lists:seq(1, 300000), Self ! ready, wait(stop), Self ! length(List) end),
    wait(ready),
    All = erlang:memory(),
    exit(P, kill),
    {[Kind || {Kind, _} <- All], proplists:get_value(processes, All) - Before > 2000000,
     [Kind || {Kind, _} <- erlang:memory([ets, total])], calls(memory, [[x], [[x]], [1]])}.

-spec trace_depth() -> term().
trace_depth() ->
    Depth = fun() -> try ping(30) catch error:deep:Trace -> length(Trace) end end,
    [begin
         Old = erlang:system_flag(backtrace_depth, N),
         Seen = Depth(),
         {Old, Seen, erlang:system_flag(backtrace_depth, Old)}
     end || N <- [1, 20]].

ping(0) -> error(deep);
ping(N) when N rem 1000 =:= 999 -> [];
ping(N) -> [N | pong(N)].

pong(N) -> [N | ping(N - 1)].

-spec bad_halts() -> term().
bad_halts() ->
    calls(halt, [[-1], [x], [1.0], [[x]], [0, x], [0, [x]], [0, [{flush, 1}]], [0, [{flush_timeout, -1}]]]).
