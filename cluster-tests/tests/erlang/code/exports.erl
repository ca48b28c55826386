%% Calls the Rust functions of the binary `exports`. Each function here returns `ok` or crashes.
-module(exports).
-behaviour(supervisor).
-export([calls/0, traps/0, processes/0, init/1]).

-spec calls() -> ok.
calls() ->
    5 = rust:add(2, 3),
    [3] = lists:zipwith(fun rust:add/2, [1], [2]),
    true = erlang:function_exported(rust, add, 2),
    {module, rust} = code:ensure_loaded(rust),
    {ok, #{words := 2, first := <<"one">>}} = rust:count(<<"one two">>),
    {error, <<"no words">>} = rust:count(<<>>),
    Fun = fun() -> self() end,
    {Self, Same} = rust:with_caller(Fun),
    Self = Same(),
    {badarg, {rust, add, [1, two], _}} = failure(fun() -> rust:add(1, two) end),
    {badarg, _} = failure(fun() -> rust:add(1 bsl 64, 0) end),
    {undef, {rust, add, [1], _}} = failure(fun() -> rust:add(1) end),
    {{panic, <<"the sum overflows">>}, _} = failure(fun() -> rust:add(1 bsl 62, 1 bsl 62) end),
    ok.

-spec traps() -> ok.
traps() ->
    self() ! first,
    erlang:send_after(10, self(), {answer, 42}),
    42 = rust:await(answer),
    {messages, [first]} = process_info(self(), messages),
    {{panic, <<"spun out">>}, {rust, spin, [10000], _}} = failure(fun() -> rust:spin(10000) end),
    {badarg, _} = failure(fun() -> rust:spin(-1) end),
    %% The node has one scheduler, so this process runs again only if the other is preempted.
    {Pid, Monitor} = spawn_monitor(rust, spin, [1 bsl 62]),
    timer:sleep(20),
    exit(Pid, kill),
    killed = reason(Monitor),
    ok.

-spec processes() -> ok.
processes() ->
    [store(Start(demo, kv, [])) || Start <- [fun spawn/3, fun proc_lib:spawn/3]],
    store(spawn(fun() -> demo:kv() end)),
    [self() ! N || N <- [1, 2]],
    {ok, 3} = rust:till(3),
    {badarg, _} = failure(fun() -> rust:till(many) end),
    [begin
         {Pid, Monitor} = Start(rust, till, [1], [monitor]),
         Pid ! 2,
         {error, <<"too much">>} = reason(Monitor)
     end || Start <- [fun spawn_opt/4, fun proc_lib:spawn_opt/4]],
    {ok, Supervisor} = supervisor:start_link(?MODULE, []),
    [{kv, First, _, _}] = supervisor:which_children(Supervisor),
    store(First),
    exit(First, kill),
    store(restarted(Supervisor, First)),
    gen_server:stop(Supervisor).

-spec init([]) -> {ok, {supervisor:sup_flags(), [supervisor:child_spec()]}}.
init([]) -> {ok, {#{}, [#{id => kv, start => {demo, kv, []}}]}}.

store(Server) ->
    ok = gen_server:call(Server, {put, key, value}),
    {ok, value} = gen_server:call(Server, {get, key}).

restarted(Supervisor, Old) ->
    case supervisor:which_children(Supervisor) of
        [{kv, New, _, _}] when is_pid(New), New =/= Old -> New;
        _ -> restarted(Supervisor, Old)
    end.

failure(Fun) -> try Fun() catch error:Why:Trace -> {Why, hd(Trace)} end.

reason(Monitor) -> receive {'DOWN', Monitor, _, _, Why} -> Why end.
