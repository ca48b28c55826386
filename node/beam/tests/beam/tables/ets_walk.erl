%% A seeded walk through the functions of ets, with good arguments and bad. Every runtime takes the
%% same steps, and what each step gives is put in a form that leaves out what may differ: pids,
%% references, memory, and the order of a hash table.
-module(ets_walk).
-export([run/2]).

-define(END, '$end_of_table').

-spec run(pos_integer(), pos_integer()) -> [{term(), term()}].
run(Seed, Steps) ->
    put(seed, Seed * 7919),
    Me = self(),
    put(other, spawn_link(fun() -> serve(Me) end)),
    Type = lists:nth(Seed rem 4 + 1, [set, ordered_set, bag, duplicate_bag]),
    put(type, Type),
    put(keypos, Seed div 4 rem 2 + 1),
    renew(),
    Log = [step() || _ <- lists:seq(1, Steps)],
    elsewhere(fun() -> [ets:delete(T) || T <- ets:all(), ets:info(T, owner) =:= self()] end),
    [ets:delete(T) || T <- ets:all(), ets:info(T, owner) =:= Me],
    get(other) ! stop,
    Log.

%%% Steps

step() ->
    ets:info(get(table), size) =:= undefined andalso one_in(3) andalso renew(),
    {Name, Args} = operation(),
    Table = case one_in(60) of true -> pick([nope, 3, make_ref(), {a}]); false -> get(table) end,
    State = {get(type), get(keypos)},
    Do = fun() -> attempt(fun() -> do(Name, Table, Args, State) end) end,
    {Who, Result} = case one_in(8) of true -> {other, elsewhere(Do)}; false -> {self, Do()} end,
    case Result of {renamed, New} -> put(table, New); _ -> ok end,
    plain({{Who, Name, [Table | Args]}, Result}).

renew() ->
    Options = [get(type), {keypos, get(keypos)}, pick([public, public, protected, private])],
    Table = ets:new(walk, Options ++ pick([[], [named_table]])),
    ets:insert(Table, [good_row() || _ <- lists:seq(1, 8)]),
    put(table, Table).

attempt(Fun) ->
    try Fun()
    catch error:Reason:Trace ->
        [{_, _, _, Location} | _] = Trace,
        {error, Reason, table_fault(proplists:get_value(error_info, Location, #{}))}
    end.

table_fault(#{cause := Cause}) when Cause =:= id; Cause =:= type -> Cause;
table_fault(#{}) -> other.

elsewhere(Fun) ->
    get(other) ! {do, Fun},
    receive {done, Result} -> Result end.

serve(Boss) ->
    receive
        {do, Fun} -> Boss ! {done, Fun()}, serve(Boss);
        stop -> ok
    end.

operation() ->
    Choices = [
        {10, insert, [fun rows/0]}, {3, insert_new, [fun rows/0]},
        {3, lookup, [fun key/0]}, {1, member, [fun key/0]}, {1, take, [fun key/0]},
        {2, lookup_element, [fun key/0, fun position/0]},
        {2, lookup_element, [fun key/0, fun position/0, fun value/0]},
        {1, delete, [fun key/0]}, {2, delete_object, [fun row/0]},
        {4, update_counter, [fun key/0, fun counters/0]},
        {3, update_counter, [fun key/0, fun counters/0, fun row/0]},
        {3, update_element, [fun key/0, fun changes/0]},
        {2, update_element, [fun key/0, fun changes/0, fun row/0]},
        {2, tab2list, []}, {1, slots, []}, {1, fold, []},
        {2, traverse, [fun steppers/0]}, {2, step, [fun stepper/0, fun key/0]},
        {2, match, [fun head/0]}, {2, match_object, [fun head/0]}, {1, match_delete, [fun head/0]},
        {6, select, [fun spec/0]}, {2, select_reverse, [fun spec/0]},
        {2, select_count, [fun spec/0]}, {1, select_delete, [fun spec/0]},
        {3, select_replace, [fun replacement/0]},
        {3, pages, [fun() -> pick([select, select_reverse]) end, fun spec/0, fun limit/0]},
        {2, pages, [fun() -> pick([match, match_object]) end, fun head/0, fun limit/0]},
        {3, run, [fun spec/0, fun rows/0]}, {3, test, [fun spec/0, fun row/0]},
        {1, info, []}, {2, info, [fun item/0]}, {3, new, [fun options/0]},
        {1, setopts, [fun settings/0]},
        {1, safe_fixtable, [fun() -> pick([true, false, false, 1]) end]},
        {1, rename, [fun() -> pick([walk, stroll, "walk"]) end]},
        {1, rarely, [fun() -> pick([delete, delete_all_objects, first, last]) end]}
    ],
    {Name, Makers} = pick([{Name, Makers} || {N, Name, Makers} <- Choices, _ <- lists:seq(1, N)]),
    {Name, [Make() || Make <- Makers]}.

do(rarely, T, [Name], {Type, _}) when Name =:= first; Name =:= last ->
    Key = ets:Name(T),
    if Type =:= ordered_set -> Key; true -> Key =:= ?END orelse ets:member(T, Key) end;
do(rarely, T, [Name], _) ->
    ets:Name(T);
do(fold, T, [], State) ->
    [in_order(ets:Fold(fun(Row, Rows) -> [Row | Rows] end, [], T), State) || Fold <- [foldl, foldr]];
do(slots, T, [], State) ->
    in_order(slots(T, 0), State);
do(traverse, T, [{First, Next}], State) ->
    in_order(traverse(T, ets:First(T), Next), State);
do(step, T, [Next, Key], {ordered_set, _}) ->
    ets:Next(T, Key);
do(step, T, [Next, Key], _) ->
    %% In a fixed table, OTP remembers which keys were deleted.
    ets:info(T, safe_fixed) =/= false orelse is_list([ets:Next(T, Key)]);
do(pages, T, [Name, Spec, Limit], State) ->
    Pages = pages(Name, ets:Name(T, Spec, Limit)),
    {[length(Page) || Page <- Pages], in_order(lists:append(Pages), State)};
do(run, _, [Spec, Rows], _) ->
    Compiled = ets:match_spec_compile(Spec),
    {ets:is_compiled_ms(Compiled), ets:is_compiled_ms(Spec), ets:match_spec_run(Rows, Compiled)};
do(test, _, [Spec, Row], _) ->
    case ets:test_ms(Row, Spec) of {error, [_ | _]} -> error; Result -> Result end;
do(info, T, [], _) ->
    case ets:info(T) of
        undefined -> undefined;
        Info -> [Pair || {Item, _} = Pair <- Info, is_comparable(T, Item)]
    end;
do(info, T, [size], _) ->
    is_comparable(T, size) andalso ets:info(T, size);
do(info, T, [Item], _) when Item =:= safe_fixed; Item =:= safe_fixed_monotonic_time ->
    case ets:info(T, Item) of {_, Holders} -> length(Holders); Other -> Other end;
do(new, _, [Options], State) ->
    T = ets:new(walk, Options),
    Info = do(info, T, [], State),
    {T, Info, ets:delete(T)};
do(rename, T, [Name], _) ->
    {renamed, ets:rename(T, Name)};
do(Name, T, Args, State) when
    Name =:= tab2list; Name =:= match; Name =:= match_object; Name =:= select;
    Name =:= select_reverse
->
    in_order(apply(ets, Name, [T | Args]), State);
do(Name, T, Args, _) ->
    apply(ets, Name, [T | Args]).

%% OTP 29 can miscount both kinds of bag: it has given 18 for 19 rows, and 2^64 - 1 for none.
is_comparable(T, size) -> not lists:member(ets:info(T, type), [bag, duplicate_bag]);
is_comparable(_, Item) -> Item =/= memory.

slots(T, Index) ->
    case ets:slot(T, Index) of ?END -> []; Rows -> Rows ++ slots(T, Index + 1) end.

traverse(_, ?END, _) -> [];
traverse(T, Key, Next) when Next =:= next; Next =:= prev ->
    [Key | traverse(T, ets:Next(T, Key), Next)];
traverse(T, {Key, _} = Found, Next) ->
    [Found | traverse(T, ets:Next(T, Key), Next)].

pages(_, ?END) -> [];
pages(Name, {Page, Rest}) -> [Page | pages(Name, ets:Name(Rest))].

in_order(List, {ordered_set, _}) -> List;
in_order(List, _) -> lists:sort([plain(Item) || Item <- List]).

%% Floats are tagged, so that they sort apart from the integers that they equal.
plain(X) when is_pid(X) -> pid;
plain(X) when is_reference(X) -> reference;
plain(X) when is_float(X) -> {float, float_to_list(X, [short])};
plain(X) when is_tuple(X) -> list_to_tuple(plain(tuple_to_list(X)));
plain([Head | Tail]) -> [plain(Head) | plain(Tail)];
plain(X) -> X.

%%% Arguments

below(N) ->
    Seed = (get(seed) * 48271 + 11) rem 2147483647,
    put(seed, Seed),
    Seed div 7 rem N.

one_in(N) -> below(N) =:= 0.
pick(List) -> lists:nth(below(length(List)) + 1, List).
some(Most, Make) -> [Make() || _ <- lists:seq(1, below(Most + 1))].
mostly(Make) -> case one_in(25) of true -> value(); false -> Make() end.

one_or_many(Make) ->
    case below(20) of
        0 -> [Make() | Make()];
        N when N < 8 -> some(3, Make);
        _ -> Make()
    end.

key() ->
    pick([1, 1.0, 2, 3, a, b, {a, 1}, {a, 1.0}, {b, 2}, "k", <<"k">>, #{a => 1}, 1 bsl 70, '_', []]).

number() -> pick([0, 1, 2, 5, -1, -3, 100, 1 bsl 59, -(1 bsl 64)]).

value() ->
    case below(3) of
        0 -> pick([true, false, 2.5, {}, [1, 2], #{a => 1, b => 2}, binary:copy(<<"x">>, 70), key()]);
        _ -> number()
    end.

good_row() ->
    Others = [value() | some(2, fun value/0)],
    {Before, After} = lists:split(get(keypos) - 1, Others),
    list_to_tuple(Before ++ [key() | After]).

row() -> mostly(fun good_row/0).
rows() -> one_or_many(fun row/0).
position() -> pick([1, 2, 2, 2, 3, 3, 3, 4, 5, 0, -1, a, 1 bsl 64]).
limit() -> pick([1, 1, 2, 3, 3, 50, 0, -1, a]).
changes() -> one_or_many(fun() -> mostly(fun() -> {position(), value()} end) end).

counters() ->
    Integer = fun() -> mostly(fun number/0) end,
    case below(3) of
        0 -> Integer();
        1 -> one_or_many(fun() -> {position(), Integer()} end);
        2 -> one_or_many(fun() -> {position(), Integer(), Integer(), Integer()} end)
    end.

stepper() -> pick([next, prev, next_lookup, prev_lookup]).

steppers() ->
    pick([{first, next}, {last, prev}, {first_lookup, next_lookup}, {last_lookup, prev_lookup}]).

item() ->
    pick([id, name, named_table, node, owner, heir, size, type, keypos, protection, compressed,
          fixed, safe_fixed, safe_fixed_monotonic_time, write_concurrency, colour, 1]).

heir() -> pick([{heir, none}, {heir, self()}, {heir, get(other), data}, {heir, a, data}, {heir}]).

options() ->
    Flag = fun() -> pick([true, true, true, false, auto]) end,
    Option = fun() ->
        pick([set, ordered_set, bag, duplicate_bag, public, protected, private, named_table,
              compressed, {keypos, position()}, heir(), {read_concurrency, Flag()},
              {write_concurrency, Flag()}, {write_concurrency, Flag()},
              {decentralized_counters, Flag()}])
    end,
    mostly(fun() -> some(4, fun() -> mostly(Option) end) end).

settings() ->
    one_or_many(fun() -> pick([heir(), {protection, pick([public, protected, private, a])}, set]) end).

%%% Match specs

variable() -> pick(['$1', '$2']).

head() ->
    Part = fun() -> pick(['_', '_', variable(), '$3', value(), {a, '_'}, #{a => '$1'}]) end,
    Key = pick(['$1', '$1', '_', key(), {a, '$1'}]),
    {Before, After} = lists:split(get(keypos) - 1, ['$2' | some(2, Part)]),
    case below(12) of
        0 -> pick(['_', '$1', {}, a]);
        _ -> list_to_tuple(Before ++ [Key | After])
    end.

expression(0) ->
    pick([variable(), variable(), variable(), number(), '$_', '$$', {const, value()}, true, 1.0]);
expression(Depth) ->
    E = fun() -> expression(below(Depth)) end,
    case below(12) of
        0 -> {{E(), E()}};
        1 -> pick([[E() | E()], #{k => E()}, {self}, {node}, {nope, E()}, {element, E()}]);
        N when N < 5 ->
            {pick([is_atom, is_integer, is_number, is_tuple, is_list, is_map, is_binary, 'not', abs,
                   '-', hd, tl, length, size, byte_size, map_size, tuple_size, float, round]), E()};
        _ ->
            {pick(['<', '>=', '==', '=:=', '=/=', '+', '*', 'div', 'rem', 'band', 'and', 'or', 'xor',
                   'andalso', 'orelse', element, map_get, is_map_key, min, max]), E(), E()}
    end.

guards() -> pick([[], [], [{pick(['<', '>=', '=/=']), variable(), number()}], [expression(2)]]).

spec() ->
    Body = fun() -> pick([['$_'], [true], ['$$'], [expression(2)], some(2, fun() -> expression(2) end)]) end,
    Clause = fun() -> mostly(fun() -> {head(), guards(), Body()} end) end,
    case below(20) of
        0 -> pick([[], a, [Clause() | a], [{'_', [], [true]}]]);
        _ -> [Clause() | some(1, Clause)]
    end.

replacement() ->
    New = pick([number(), {'+', '$2', 1}, '$1']),
    Key = pick(['$1', '$1', '$1', '$2', {element, get(keypos), '$_'}]),
    {Head, Row} = case get(keypos) of
        1 -> {{'$1', '$2'}, {Key, New}};
        2 -> {{'$2', '$1'}, {New, Key}}
    end,
    pick([[{Head, guards(), [{Row}]}], [{Head, guards(), [{Row}]}], [{head(), [], ['$_']}], [], a]).
