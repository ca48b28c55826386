%% Calls into a daemon's Rust processes, and is called by them.
-module(caller).
-behaviour(gen_server).
-export([functions/1, spawns/1, servers/1, applied/1, asked/1, outlive/1, print/0, indirect/0]).
-export([init/1, handle_call/3, handle_cast/2]).

-spec functions(node()) -> ok.
functions(Rust) ->
    pong = net_adm:ping(Rust),
    pong = erpc:call(Rust, net_adm, ping, [node()]),
    3 = erpc:call(Rust, test, divide, [7, 2]),
    ok = erpc:call(Rust, test, doubtful, [self()]),
    Size = fun() ->
        receive
            {{ok, undefined, undefined, nan, $a}, Bytes} -> byte_size(Bytes)
        end
    end,
    [0, 100_000] = [Size(), Size()],
    [{ok, 3}] = erpc:multicall([Rust], test, divide, [7, 2]),
    {ok, 7} = rpc:call(Rust, test, parse, [<<"7">>]),
    {error, <<"no byte">>} = rpc:call(Rust, test, parse, ["700"]),
    {exception, undef, [{test, divide, [1], _}]} = error_of(Rust, test, divide, [1]),
    {exception, undef, [{nowhere, f, [], _}]} = error_of(Rust, nowhere, f, []),
    {exception, badarg, [{test, divide, [1, x], [{error_info, #{cause := Cause}}]}]} =
        error_of(Rust, test, divide, [1, x]),
    <<"argument 2", _/binary>> = Cause,
    {exception, {panic, <<"attempt to divide by zero">>}, [{test, divide, 2, []}]} =
        error_of(Rust, test, divide, [1, 0]),
    {badrpc, {'EXIT', {undef, _}}} = rpc:call(Rust, nowhere, f, []),
    {badrpc, timeout} = rpc:call(Rust, test, tally, [0], 10),
    ok = erpc:cast(Rust, test, tell, [self(), cast]),
    cast = next(),
    ok.

-spec spawns(node()) -> ok.
spawns(Rust) ->
    Rust = node(spawn(Rust, test, tell, [self(), spawned])),
    spawned = next(),
    normal = exit_of(Rust, divide, [7, 2]),
    {undef, [{test, nothing, [1], []}]} = exit_of(Rust, nothing, [1]),
    {badarg, [{test, divide, [1, x], _}]} = exit_of(Rust, divide, [1, x]),
    {panic, <<"attempt to divide by zero">>} = exit_of(Rust, divide, [1, 0]),
    {error, <<"no byte">>} = exit_of(Rust, parse, [<<"700">>]),
    Request = spawn_request(Rust, test, tally, [0], [hurry]),
    {spawn_reply, Request, error, badopt} = next(),
    ok.

-spec servers(node()) -> ok.
servers(Rust) ->
    Tally = spawn(Rust, test, tally, [40]),
    ok = gen_server:cast(Tally, 2),
    42 = gen_server:call(Tally, get),
    ok = sys:suspend(Tally),
    42 = sys:get_state(Tally),
    Request = gen_server:send_request(Tally, get),
    timeout = gen_server:wait_response(Request, 10),
    ok = sys:resume(Tally),
    {reply, 42} = gen_server:wait_response(Request, 30000),
    ok = gen_server:stop(Tally),
    try gen_server:call(Tally, get) of
        Answer -> error({answered, Answer})
    catch
        exit:{noproc, _} -> ok
    end.

-spec applied(node()) -> ok.
applied(Rust) ->
    <<"3">> = apply_here(Rust, lists, sum, [[1, 2]]),
    <<"1">> = apply_here(Rust, ?MODULE, print, []),
    <<"undefined function lists:nothing/1">> = apply_here(Rust, lists, nothing, [1]),
    <<"bad answer: expected u64, found", _/binary>> = apply_here(Rust, erlang, node, []),
    Exited = <<"the process exited before it answered: ">>,
    Reason = fun(M, F, Args) -> string:prefix(apply_here(Rust, M, F, Args), Exited) end,
    <<"bye">> = Reason(erlang, exit, [bye]),
    <<"{{nocatch,ball},[]}">> = Reason(erlang, throw, [ball]),
    <<"{badarith,[{erlang,'div',[1,0],", _/binary>> = Reason(erlang, 'div', [1, 0]),
    <<"{undef,[{nowhere,", _/binary>> = Reason(?MODULE, indirect, []),

    <<"no answer came in time">> =
        erpc:call(Rust, test, apply, [node(), {"caller", "outlive"}, [self()], 1000]),
    {given_up, shutdown} = next(),

    {{ok, Low}, {error, <<"the node doesn't support", _/binary>>}} =
        erpc:call(Rust, test, spawn_with_options, [node()]),
    {priority, low} = process_info(Low, priority),

    {Named, Monitor} = spawn_monitor(timer, sleep, [infinity]),
    register(doomed, Named),
    [erpc:call(Rust, test, exit_name, [{Name, node()}]) || Name <- [nobody, doomed]],
    {'DOWN', Monitor, process, Named, by_name} = next(),
    ok.

-spec asked(node()) -> ok.
asked(Rust) ->
    {ok, _} = gen_server:start({local, doubler}, ?MODULE, [], []),
    Ask = fun(Request) -> erpc:call(Rust, test, ask, [{doubler, node()}, Request]) end,
    <<"42">> = Ask({double, 21}),
    <<"bad answer", _/binary>> = Ask({double, 0.25}),
    <<"the process exited before it answered: enough">> = Ask(stop),
    <<"the process exited before it answered: noproc">> = Ask(stop),
    ok.

-spec print() -> 1.
print() ->
    io:put_chars("printed here\n"),
    1.

-spec indirect() -> [term()].
indirect() -> [nowhere:f()].

-spec outlive(pid()) -> term().
outlive(Watcher) ->
    process_flag(trap_exit, true),
    receive {'EXIT', _, Why} -> Watcher ! {given_up, Why} end.

-spec init([]) -> {ok, []}.
init([]) -> {ok, []}.

-spec handle_call({double, number()} | stop, gen_server:from(), []) ->
    {reply, number(), []} | {stop, enough, []}.
handle_call({double, N}, _, State) -> {reply, 2 * N, State};
handle_call(stop, _, State) -> {stop, enough, State}.

-spec handle_cast(term(), []) -> {noreply, []}.
handle_cast(_, State) -> {noreply, State}.

apply_here(Rust, M, F, Args) ->
    erpc:call(Rust, test, apply, [node(), {atom_to_list(M), atom_to_list(F)}, Args, 30000]).

error_of(Node, M, F, Args) ->
    try {returned, erpc:call(Node, M, F, Args)} catch error:Error -> Error end.

exit_of(Rust, Function, Args) ->
    {_, Ref} = spawn_opt(Rust, test, Function, Args, [monitor, {priority, low}, {min_heap_size, 9}]),
    {'DOWN', Ref, process, _, Why} = next(),
    Why.

next() -> receive Msg -> Msg after 30000 -> timeout end.
