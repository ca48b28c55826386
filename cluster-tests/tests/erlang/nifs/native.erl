%% The library is native.c.
-module(native).
-export([main/0, load/1, rebuild/1, version/0]).
-export([format/1, flatten/1, raise/1, sum/2, thread_type/0, dirty_cpu/0, dirty_io/0, linger/2]).
-export([new/1, bytes_of/1, watch/2, unwatch/1, await_input/1, poke/1, stop/1, relay/1]).
-export([command/2]).

-define(SHOW(Expression), show(fun() -> Expression end)).

main() ->
    [Step() || Step <- [
        fun loading/0, fun terms/0, fun scheduling/0, fun killing/0, fun resources/0, fun monitors/0,
        fun selecting/0, fun sending/0, fun ports/0
    ]],
    upgrading().

load(Info) -> erlang:load_nif("./native", Info).

loading() ->
    ?SHOW(version()),
    ?SHOW(reason(erlang:load_nif("./absent", 1))),
    ?SHOW(reason(load(refuse))),
    ?SHOW({load(1), version(), reason(load(1))}),
    ?SHOW(length(?MODULE:module_info(nifs))).

reason({error, {Reason, [_ | _]}}) -> Reason.

terms() ->
    Large = maps:from_list([{Key, [Key]} || Key <- lists:seq(1, 100)]),
    Samples = [
        0, -1, 1 bsl 59, -1 bsl 63, 1 bsl 64 - 1, 1 bsl 200, 1.5, ok, 'größe', '日本', [], "text",
        [a | b], {}, {1, {2, [3]}}, #{}, #{a => #{1.0 => 1}}, Large, <<>>, <<1:3>>,
        binary:copy(<<"xy">>, 1000), self(), make_ref(), fun main/0
    ],
    ?SHOW([Sample || Sample <- Samples, rebuild(Sample) =/= Sample]),
    ?SHOW(format({a, [1, 2], -3})),
    ?SHOW(flatten([$a, <<"bc">>, [[], "d" | <<"e">>]])),
    ?SHOW(flatten([256])),
    ?SHOW(try raise({my, "reason"}) catch error:Reason:Trace -> {Reason, hd(Trace)} end).

scheduling() ->
    ?SHOW(sum(lists:seq(1, 500), 0)),
    ?SHOW(sum([1, 2, three], 0)),
    ?SHOW({thread_type(), dirty_cpu(), dirty_io()}).

%% The NIF goes on reading its argument when its process is dead.
killing() ->
    Main = self(),
    {Pid, Monitor} = spawn_monitor(fun() -> linger(Main, lists:seq(1, 1000)) end),
    receive lingering -> exit(Pid, kill) end,
    ?SHOW(receive {'DOWN', Monitor, _, _, Reason} -> Reason end),
    ?SHOW(receive {lingered, List} -> lists:sum(List) end).

resources() ->
    Main = self(),
    Table = ets:new(held, [public]),
    in_process(fun() -> ets:insert(Table, {bytes, bytes_of(new(Main))}) end),
    ?SHOW(receive destroyed -> too_early after 20 -> kept end),
    in_process(fun() -> ?SHOW(ets:take(Table, bytes) =:= [{bytes, <<"inside">>}]) end),
    ?SHOW(next()),
    in_process(fun() ->
        Object = new(Main),
        put(kept, Object),
        ?SHOW(binary:copy(bytes_of(binary_to_term(term_to_binary(Object)))))
    end),
    ?SHOW(next()),
    ?SHOW(bytes_of(make_ref())).

monitors() ->
    Object = new(self()),
    [First, Second] = [spawn(timer, sleep, [infinity]) || _ <- [1, 2]],
    ?SHOW({watch(Object, First), process_info(First, monitored_by) =:= {monitored_by, [Object]}}),
    ?SHOW({unwatch(Object), unwatch(Object), watch(Object, Second)}),
    [exit(Pid, kill) || Pid <- [First, Second]],
    ?SHOW(next() =:= {down, Second}),
    ?SHOW(watch(Object, Second)),
    put(monitors, Object).

selecting() ->
    Object = new(self()),
    ?SHOW({await_input(Object), receive Early -> Early after 20 -> nothing end}),
    poke(Object),
    ?SHOW(next() =:= {select, Object, undefined, ready_input}),
    stop(Object),
    ?SHOW(next()),
    put(selecting, Object).

sending() ->
    relay([first, {second, binary:copy(<<"!">>, 70)}, #{third => 3.0}]),
    ?SHOW([next() || _ <- [1, 2, 3]]).

ports() ->
    Port = open_port({spawn, "cat"}, [{packet, 1}]),
    register(cat, Port),
    ?SHOW({command(cat, ["ec", <<"ho">>]), next() =:= {Port, {data, "echo"}}}),
    port_close(Port),
    ?SHOW(command(cat, "late")).

upgrading() ->
    {module, _} = code:load_file(?MODULE),
    ?SHOW({?MODULE:version(), ?MODULE:load(2), ?MODULE:version()}),
    ?SHOW(?MODULE:bytes_of(get(monitors))).

in_process(Fun) ->
    {_, Monitor} = spawn_monitor(Fun),
    receive {'DOWN', Monitor, _, _, _} -> ok end.

next() -> receive Message -> Message end.

show(Fun) -> io:format("~0kp~n", [try Fun() catch Class:Why -> {Class, Why} end]).

version() -> get(no_library).
rebuild(_) -> erlang:nif_error(not_loaded).
format(_) -> erlang:nif_error(not_loaded).
flatten(_) -> erlang:nif_error(not_loaded).
raise(_) -> erlang:nif_error(not_loaded).
sum(_, _) -> erlang:nif_error(not_loaded).
thread_type() -> erlang:nif_error(not_loaded).
dirty_cpu() -> erlang:nif_error(not_loaded).
dirty_io() -> erlang:nif_error(not_loaded).
linger(_, _) -> erlang:nif_error(not_loaded).
new(_) -> erlang:nif_error(not_loaded).
bytes_of(_) -> erlang:nif_error(not_loaded).
watch(_, _) -> erlang:nif_error(not_loaded).
unwatch(_) -> erlang:nif_error(not_loaded).
await_input(_) -> erlang:nif_error(not_loaded).
poke(_) -> erlang:nif_error(not_loaded).
stop(_) -> erlang:nif_error(not_loaded).
relay(_) -> erlang:nif_error(not_loaded).
command(_, _) -> erlang:nif_error(not_loaded).
