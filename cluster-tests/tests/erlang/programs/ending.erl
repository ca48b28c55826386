%% Programs that have work unfinished when their node ends.
-module(ending).
-export([main/0, flood/2, collect/0, init/1, start_link/2]).

%% The children are no behaviours, so they would obey anybody's `shutdown`.
-spec main() -> no_return().
main() ->
    {ok, _} = supervisor:start_link(?MODULE, [{first, 0}, {plain, 0}, {slow, 200}]),
    init:stop(),
    timer:sleep(infinity).

-spec flood(inet:port_number(), list()) -> no_return().
flood(Port, Options) ->
    {ok, Socket} = gen_tcp:connect({127, 0, 0, 1}, Port, []),
    ok = gen_tcp:send(Socket, binary:copy(<<0:8000>>, 20_000)),
    halt(0, Options).

%% Each collection holds the scheduler for milliseconds.
-spec collect() -> no_return().
collect() -> collect(lists:seq(1, 1_000_000)).

collect(Live) ->
    garbage_collect(),
    collect([hd(Live) | tl(Live)]).

-spec init([{atom(), timeout()}]) -> {ok, term()}.
init(Children) ->
    {ok, {#{}, [#{id => Name, start => {?MODULE, start_link, [Name, Time]}} || {Name, Time} <- Children]}}.

-spec start_link(atom(), timeout()) -> {ok, pid()}.
start_link(Name, Time) ->
    Parent = self(),
    Child = spawn_link(fun() ->
        process_flag(trap_exit, true),
        Parent ! trapping,
        receive {'EXIT', _, shutdown} -> timer:sleep(Time), io:format("~w~n", [Name]) end
    end),
    receive trapping -> {ok, Child} end.
