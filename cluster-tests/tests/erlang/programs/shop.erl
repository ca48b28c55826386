%% An application, with a supervisor and a server, and the kernel's servers around it.
-module(shop).
-export([main/0, small/0, stopped_by_init/0, lost/0]).
-export([start/2, stop/1, init/1, handle_call/3, terminate/2]).

-spec main() -> ok.
main() ->
    %% Whichever comes first must not leave the others a controller that is half started.
    Readers = [
        spawn_monitor(fun() -> exit(application:get_env(shop, size, none)) end)
     || _ <- lists:seq(1, 20)
    ],
    show(lists:usort([receive {'DOWN', Monitor, _, _, Size} -> Size end || {_, Monitor} <- Readers])),
    show([application:load(shop), application:get_env(shop, size), application:get_key(shop, vsn)]),
    show([application:set_env(shop, size, 4), application:ensure_all_started(shop)]),
    show(lists:sort([Name || {Name, _, _} <- application:which_applications()])),
    show([application:get_application(whereis(till)), application:get_application(lists)]),
    show([application:get_application(), gen_server:call(till, size), application:start(shop)]),
    {error, {_, Missing}} = application:start(missing),
    show([Missing, application:stop(shop), whereis(till)]),
    {ok, _} = timer:send_interval(1, tick),
    receive tick -> show(is_pid(whereis(timer_server))) end,
    show([rpc:block_call(node(), lists, seq, [1, 2]), is_pid(whereis(kernel_safe_sup))]),
    {ok, Till} = gen_server:start({global, till}, ?MODULE, till, []),
    show([global:whereis_name(till) =:= Till, gen_server:call({global, till}, size)]),
    show([global:register_name(till, self()), global:trans({lock, self()}, fun() -> held end)]),
    show([gen_server:stop(Till), global:whereis_name(none)]).

-spec small() -> no_return().
small() ->
    {ok, _} = supervisor:start_link(?MODULE, supervisor),
    timer:sleep(1),
    show(lists:sort(registered())),
    halt().

-spec stopped_by_init() -> no_return().
stopped_by_init() ->
    ok = application:start(shop),
    %% These are in no application, and trap exits.
    {ok, _} = gen_server:start(?MODULE, till, []),
    {ok, _} = supervisor:start_link(?MODULE, plain),
    ok = init:stop(3),
    timer:sleep(infinity).

-spec lost() -> no_return().
lost() ->
    ok = application:start(shop, permanent),
    {parent, Supervisor} = process_info(whereis(till), parent),
    exit(Supervisor, kill),
    timer:sleep(infinity).

-spec start(normal, []) -> supervisor:startlink_ret().
start(normal, []) -> supervisor:start_link(?MODULE, supervisor).

-spec stop([]) -> ok.
stop([]) -> show(stopped).

-spec init(supervisor | plain | till) -> {ok, term()}.
init(supervisor) ->
    Start = {gen_server, start_link, [{local, till}, ?MODULE, till, []]},
    {ok, {#{}, [#{id => till, start => Start}]}};
init(plain) ->
    {ok, {#{}, [#{id => events, start => {gen_event, start_link, []}}]}};
init(till) ->
    process_flag(trap_exit, true),
    {ok, till}.

-spec handle_call(size, gen_server:from(), till) -> {reply, term(), till}.
handle_call(size, _, till) -> {reply, application:get_env(size), till}.

-spec terminate(term(), till) -> ok.
terminate(Reason, till) -> show({closing, Reason}).

show(Term) -> io:format("~w~n", [Term]).
