%% What Erlang code does with a Rust process, which is the server `counter` of mixed.rs.
-module(neighbour).
-behaviour(supervisor).
-export([nap/0]).
-export([calls/1, inspects/1, outlives/1, supervises/0, awaits_init/0, leaves_listener/0, init/1]).

-spec calls(pid()) -> term().
calls(Counter) ->
    register(counter, Counter),
    gen_server:cast(counter, 40),
    Counter ! 2,
    erlang:send_after(0, counter, 0),
    Request = gen_server:send_request(Counter, get),
    {gen_server:call(counter, get), gen_server:receive_response(Request, infinity), gen_server:stop(Counter)}.

-spec inspects(pid()) -> term().
inspects(Counter) ->
    Self = self(),
    link(Counter),
    monitor(process, Counter),
    group_leader(Self, Counter),
    [{links, [Self]}, {monitored_by, [Self]}, {group_leader, Self}] =
        process_info(Counter, [links, monitored_by, group_leader]),
    {process_info(Counter, [initial_call, dictionary, trap_exit]), garbage_collect(Counter),
     lists:member(Counter, processes())}.

-spec outlives(pid()) -> term().
outlives(Counter) ->
    process_flag(trap_exit, true),
    link(Counter),
    Ref = monitor(process, Counter),
    exit(Counter, {over, "now"}),
    {receive {'EXIT', Counter, Why} -> Why end, receive {'DOWN', Ref, process, Counter, Same} -> Same end}.

-spec supervises() -> term().
supervises() ->
    {ok, Supervisor} = supervisor:start_link(?MODULE, []),
    First = child_other_than(none, Supervisor),
    gen_server:cast(First, 7),
    Before = gen_server:call(First, get),
    exit(First, {shutdown, tired}),
    Second = child_other_than(First, Supervisor),
    After = gen_server:call(Second, get),
    Ref = monitor(process, Second),
    ok = gen_server:stop(Supervisor),
    {Before, After, receive {'DOWN', Ref, _, _, Why} -> Why end}.

-spec awaits_init() -> term().
awaits_init() ->
    process_flag(trap_exit, true),
    {ok, Supervisor} = supervisor:start_link(?MODULE, []),
    Starts = [{mixed, slow, [self(), false]}, {mixed, slow, [self(), true]}, {mixed, idle, []}],
    Direct = [start_child(Supervisor, Start) || Start <- Starts],
    Wrapped = [start_child(Supervisor, {trapline, start_link, tuple_to_list(Start)}) || Start <- Starts],
    Failed = trapline:start_link(mixed, slow, [self(), true]),
    {Direct, Wrapped, Failed, messages()}.

start_child(Supervisor, Start) ->
    case supervisor:start_child(Supervisor, #{id => make_ref(), start => Start}) of
        {ok, _} -> {ok, messages()};
        {error, {Why, _}} -> {Why, messages()}
    end.

messages() ->
    receive Message -> [Message | messages()] after 0 -> [] end.

-spec leaves_listener() -> inet:port_number().
leaves_listener() ->
    {Owner, Ref} = spawn_monitor(fun() ->
        {ok, Listener} = gen_tcp:listen(0, [{ip, loopback}]),
        unlink(Listener),
        exit({shutdown, inet:port(Listener)})
    end),
    receive {'DOWN', Ref, process, Owner, {shutdown, {ok, Port}}} -> Port end.

child_other_than(Old, Supervisor) ->
    case supervisor:which_children(Supervisor) of
        [{counter, New, _, _}] when is_pid(New), New =/= Old -> New;
        _ -> timer:sleep(1), child_other_than(Old, Supervisor)
    end.

-spec init([]) -> {ok, {supervisor:sup_flags(), [supervisor:child_spec()]}}.
init([]) -> {ok, {#{}, [#{id => counter, start => {trapline, start_link, [mixed, counter, []]}}]}}.

-spec nap() -> ok.
nap() -> receive after 3600000 -> ok end.
