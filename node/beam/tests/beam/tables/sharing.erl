%% Tables between processes, persistent terms and counters. Each function gives the same on OTP.
-module(sharing).
-export([heirs/0, gifts/0, names/0, fixed/0, continuations/0, long_inserts/0, persistent/0,
         atomics/0, counters/0, kept_alive/0]).

-spec heirs() -> term().
heirs() ->
    Me = self(),
    Leave = fun(Options) ->
        {Pid, Monitor} = spawn_monitor(fun() -> exit(ets:new(left, Options)) end),
        T = receive {'DOWN', Monitor, _, _, Table} -> Table end,
        Told = receive {'ETS-TRANSFER', T, Pid, Data} -> Data after 0 -> untold end,
        {is_atom(T), Told, ets:info(T, owner) =:= Me, ets:info(T, heir) =:= Me, e(ets, delete, [T])}
    end,
    {Dead, Monitor} = spawn_monitor(fun() -> ok end),
    receive {'DOWN', Monitor, _, _, _} -> ok end,
    [Leave(Options) || Options <- [[], [{heir, Me, [1]}], [{heir, Me}], [{heir, Dead, a}],
                                   [named_table, {heir, Me, a}], [{heir, Me, a}, {heir, none}]]].

-spec gifts() -> term().
gifts() ->
    Me = self(),
    T = ets:new(gift, [private, {heir, Me, back}]),
    Friend = spawn(fun() ->
        receive {'ETS-TRANSFER', Table, Me, Data} -> ets:insert(Table, {Data}) end,
        receive stop -> ok end
    end),
    Refused = [e(ets, give_away, [T, To, a]) || To <- [Me, friend]],
    Given = [e(ets, give_away, [T, Friend, a]), e(ets, give_away, [T, Friend, b]),
             e(ets, lookup, [T, a]), e(ets, setopts, [T, []])],
    Friend ! stop,
    receive {'ETS-TRANSFER', Back, Friend, back} -> {Refused, Given, Back =:= T, ets:tab2list(Back)} end.

-spec names() -> term().
names() ->
    one = ets:new(one, [named_table]),
    two = ets:new(two, [named_table]),
    {Id, Plain} = {ets:whereis(one), ets:new(one, [])},
    Decoded = binary_to_term(term_to_binary(Id)),
    [e(ets, new, [one, [named_table]]), e(ets, rename, [one, two]), e(ets, rename, [one, one]),
     ets:rename(Id, three), ets:whereis(one), ets:whereis(three) =:= Id, ets:info(Decoded, name),
     [lists:member(T, ets:all()) || T <- [three, Plain, Id]],
     ets:delete(three), ets:delete(two), ets:info(Id), e(ets, first, [Id])].

-spec fixed() -> term().
fixed() ->
    T = ets:new(fixed, [public]),
    ets:insert(T, [{N} || N <- lists:seq(1, 500)]),
    {_, Monitor} = spawn_monitor(fun() -> ets:safe_fixtable(T, true) end),
    receive {'DOWN', Monitor, _, _, _} -> ok end,
    Released = ets:info(T, safe_fixed),
    Before = erlang:monotonic_time(millisecond),
    [ets:safe_fixtable(T, Flag) || Flag <- [true, true, false, true]],
    {Since, Holders} = ets:info(T, safe_fixed_monotonic_time),
    Age = erlang:convert_time_unit(Since, native, millisecond) - Before,
    Sum = ets:foldl(fun({N}, Sum) -> ets:delete(T, N), Sum + N end, 0, T),
    {Released, Age >= -1000, Holders =:= [{self(), 2}], Sum, ets:info(T, size)}.

-spec continuations() -> term().
continuations() ->
    T = ets:new(paged, [ordered_set]),
    ets:insert(T, [{N} || N <- lists:seq(1, 9)]),
    Spec = [{{'$1'}, [], ['$1']}],
    {Page, Rest} = ets:select_reverse(T, Spec, 2),
    Encoded = term_to_binary(element(2, ets:select(T, Spec, 3))),
    garbage_collect(),
    {Repaired, _} = ets:select(ets:repair_continuation(binary_to_term(Encoded), Spec)),
    ets:delete(T, 7),
    {Next, _} = ets:select(Rest),
    Bad = [e(ets, select, [C]) || C <- [a, {}, setelement(5, Rest, a), setelement(4, Rest, a)]],
    {Page, Repaired, Next, Bad, ets:delete(T), e(ets, select, [Rest])}.

%% No reader may see one end of an insert without the other.
-spec long_inserts() -> term().
long_inserts() ->
    T = ets:new(long, [public]),
    Rows = [{N} || N <- lists:seq(1, 20000)],
    spawn_link(fun() -> ets:insert(T, Rows) end),
    Wait = fun Wait() -> ets:member(T, 1) orelse Wait() end,
    {Wait(), ets:lookup(T, 20000), ets:insert_new(T, [{0} | Rows]), length(ets:tab2list(T))}.

-spec persistent() -> term().
persistent() ->
    Keys = [1, 1.0, {?MODULE, "key"}, #{a => <<1:800>>}],
    Large = lists:seq(1, 1000),
    #{count := Count} = persistent_term:info(),
    [persistent_term:put(Key, {Key, Large}) || Key <- Keys],
    Calls = [{get, [1]}, {get, [2]}, {get, [2, none]}, {put_new, [1, {1, Large}]}, {put_new, [1, a]},
             {erase, [1]}, {erase, [1]}, {get, [1.0]}, {put, [1.0, []]}, {get, [1.0, none]},
             {put_new, [1, a]}, {get, [1]}],
    {[e(persistent_term, Name, Args) || {Name, Args} <- Calls],
     [lists:member({Key, {Key, Large}}, persistent_term:get()) || Key <- Keys],
     map_get(count, persistent_term:info()) - Count,
     [persistent_term:erase(Key) || Key <- Keys]}.

-spec atomics() -> term().
atomics() ->
    Values = [0, -1, (1 bsl 63) - 1, 1 bsl 63, -(1 bsl 63), -(1 bsl 63) - 1, (1 bsl 64) - 1,
              1 bsl 64, 1.0, a],
    Arrays = [atomics:new(2, Options) || Options <- [[], [{signed, false}]]],
    {[{e(atomics, Name, [A, 2, V]), atomics:get(A, 2)}
      || A <- Arrays, Name <- [put, add, add_get, sub, sub_get, exchange], V <- Values],
     [e(atomics, compare_exchange, [A, 1, V, W]) || A <- Arrays, V <- Values, W <- Values],
     [e(atomics, get, [A, I]) || A <- [a, make_ref() | Arrays], I <- [0, 1, 3, -1, a, 1 bsl 70]],
     [maps:remove(memory, atomics:info(A)) || A <- Arrays],
     [e(atomics, new, Args) || Args <- [[0, []], [-1, []], [a, []], [1, [a]], [1 bsl 70, []]]]}.

-spec counters() -> term().
counters() ->
    [begin
        C = counters:new(2, Options),
        Add = fun() -> [counters:add(C, 1, 3) || _ <- lists:seq(1, 1000)] end,
        [receive {'DOWN', M, _, _, _} -> ok end || {_, M} <- [spawn_monitor(Add), spawn_monitor(Add)]],
        {counters:get(C, 1), map_get(size, counters:info(C)), e(counters, get, [C, 3]),
         [{e(counters, Name, [C, 2, V]), counters:get(C, 2)}
          || Name <- [put, add, sub], V <- [5, -7, (1 bsl 63) - 1, 1 bsl 63, 1 bsl 64, a]]}
     end || Options <- [[], [atomics], [write_concurrency]]].

%% An array lives while a table, a message or a heap has its reference, and no longer.
-spec kept_alive() -> term().
kept_alive() ->
    T = ets:new(arrays, []),
    Encoded = hide(fun(Array) -> ets:insert(T, {array, Array}) end),
    IsAlive = fun() -> garbage_collect(), e(atomics, get, [binary_to_term(Encoded), 1]) end,
    InTable = IsAlive(),
    [self() ! Array || {_, Array} <- ets:take(T, array)],
    InMessage = IsAlive(),
    receive Received -> put(array, Received) end,
    InHeap = IsAlive(),
    erase(array),
    [InTable, InMessage, InHeap, IsAlive()].

hide(Keep) ->
    Array = atomics:new(1, []),
    atomics:put(Array, 1, 7),
    Keep(Array),
    term_to_binary(Array).

e(Module, Function, Args) ->
    try apply(Module, Function, Args)
    catch error:Reason:Trace ->
        [{_, _, _, Location} | _] = Trace,
        {Reason, maps:get(cause, proplists:get_value(error_info, Location, #{}), none)}
    end.
