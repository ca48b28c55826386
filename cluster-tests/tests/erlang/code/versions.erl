%% Prints what the module `code` and its built-ins do, to compare with what they do on OTP.
%% The folders v1 to v3 each hold a version of `tally`, and of `starter`.
-module(versions).
-export([main/0]).

-define(SHOW(Expression), show(??Expression, fun() -> Expression end)).

-spec main() -> ok.
main() ->
    ok = logger:set_primary_config(level, none),
    replacing(),
    purging_oneself(),
    deleting(),
    together(),
    starting(),
    refusing(),
    paths(),
    funs().

show(Text, Fun) ->
    Result = try Fun() catch error:{badfun, _} -> badfun; Class:Why -> {Class, Why} end,
    io:format("~s: ~0p~n", [Text, Result]).

file(Module, Version) ->
    {ok, Bytes} = file:read_file(lists:concat(["v", Version, "/", Module, ".beam"])),
    Bytes.

load(Module, Version) -> code:load_binary(Module, "given", file(Module, Version)).

lingering() ->
    Pid = spawn(tally, linger, []),
    wait_for(Pid).

wait_for(Pid) ->
    case process_info(Pid, [status, current_function]) of
        [{status, waiting}, {current_function, {tally, linger, 0}}] -> Pid;
        _ -> timer:sleep(1), wait_for(Pid)
    end.

replacing() ->
    ?SHOW({code:is_loaded(tally), erlang:module_loaded(tally), code:which(tally)}),
    ?SHOW(load(tally, 1)),
    ?SHOW({code:is_loaded(tally), code:which(tally), lists:member(tally, erlang:loaded())}),
    ?SHOW([erlang:function_exported(tally, F, A) || {F, A} <- [{init, 1}, {add, 1}, {init, -1}]]),
    ?SHOW(code:module_md5(file(tally, 1)) =:= tally:module_info(md5)),
    {Old, Pid} = {tally:closure(), lingering()},
    Monitor = monitor(process, Pid),
    ?SHOW({erlang:check_old_code(tally), erlang:check_process_code(Pid, tally)}),
    ?SHOW(load(tally, 2)),
    ?SHOW({erlang:check_old_code(tally), erlang:check_process_code(Pid, tally)}),
    ?SHOW(erlang:check_process_code(Pid, tally, [{async, tag}])),
    ?SHOW(receive {check_process_code, _, _} = Answer -> Answer end),
    ?SHOW(erlang:load_module(tally, file(tally, 3))),
    ?SHOW({code:soft_purge(tally), Old(), (tally:closure())()}),
    ?SHOW({code:purge(tally), is_process_alive(Pid), code:purge(tally)}),
    ?SHOW(receive {'DOWN', Monitor, _, _, Reason} -> Reason end),
    ?SHOW(Old()),
    ?SHOW(erlang:fun_info(Old, name)),
    ?SHOW(erlang:purge_module(tally)),
    Second = lingering(),
    ?SHOW({load(tally, 3), is_process_alive(Second), load(tally, 1), is_process_alive(Second)}),
    ?SHOW({Old(), code:soft_purge(tally)}).

purging_oneself() ->
    Work = fun() -> load(tally, 2), load(tally, 3) end,
    {_, Monitor} = spawn_monitor(fun() -> tally:around(Work) end),
    ?SHOW(receive {'DOWN', Monitor, _, _, Reason} -> Reason end),
    ?SHOW({code:purge(tally), (tally:closure())()}).

deleting() ->
    Fun = tally:closure(),
    ?SHOW({code:delete(tally), code:delete(tally), erlang:module_loaded(tally), Fun()}),
    ?SHOW(erlang:delete_module(tally)),
    ?SHOW(tally:closure()),
    ?SHOW({code:purge(tally), erlang:delete_module(tally)}),
    ?SHOW(Fun()).

together() ->
    Given = {tally, "given", file(tally, 1)},
    ?SHOW(code:atomic_load([Given, absent])),
    ?SHOW(code:atomic_load([Given, Given])),
    ?SHOW(code:atomic_load([Given, {starter, "given", file(starter, 1)}])),
    ?SHOW(erlang:module_loaded(tally)),
    {ok, Prepared} = code:prepare_loading([Given]),
    ?SHOW({code:finish_loading(Prepared), code:atomic_load([Given]), code:atomic_load([Given])}),
    ?SHOW(code:ensure_modules_loaded([absent, tally, queue])).

starting() ->
    ?SHOW({load(starter, 2), erlang:module_loaded(starter)}),
    ?SHOW({load(starter, 1), starter:version(), persistent_term:get(starter)}),
    ?SHOW({load(starter, 2), starter:version(), erlang:check_old_code(starter)}),
    ?SHOW({load(starter, 3), starter:version(), persistent_term:get(starter)}),
    ?SHOW({code:purge(starter), code:delete(starter), code:purge(starter), code:add_patha("v1")}),
    Runs = persistent_term:get(starts),
    Callers = [spawn_monitor(fun() -> exit(starter:version()) end) || _ <- lists:seq(1, 5)],
    ?SHOW([receive {'DOWN', Monitor, _, _, Why} -> Why end || {_, Monitor} <- Callers]),
    ?SHOW(persistent_term:get(starts) - Runs).

refusing() ->
    ?SHOW(code:load_binary(other, "given", file(tally, 1))),
    ?SHOW(erlang:load_module(other, <<"no module">>)),
    ?SHOW({code:load_file(absent), code:load_abs("absent"), code:ensure_loaded(absent)}),
    ?SHOW({code:load_file(lists), code:is_sticky(lists), code:is_sticky(tally)}),
    ?SHOW({code:stick_mod(tally), load(tally, 1), code:unstick_mod(tally), load(tally, 1)}),
    ?SHOW(element(1, element(2, erlang:load_nif("absent", 0)))).

paths() ->
    ?SHOW({hd(code:get_path()), code:which(erlang), code:is_loaded(erlang), code:which(absent)}),
    ?SHOW({code:add_pathz("absent"), code:add_pathsa(["v2/", "./v3"]), code:add_pathz("v1")}),
    ?SHOW({lists:sublist(code:get_path(), 3), code:where_is_file("tally.beam")}),
    ?SHOW({code:load_file(tally), (tally:closure())(), code:module_status(tally)}),
    ?SHOW({code:del_path("./v3"), code:del_path(v2), code:del_path(v2), code:module_status(tally)}),
    ?SHOW({code:load_abs("v2/tally"), (tally:closure())()}),
    ?SHOW(element(2, code:get_object_code(tally)) =:= file(tally, 1)),
    ?SHOW({code:root_dir(), code:lib_dir(), code:lib_dir(stdlib), code:priv_dir(crypto)}),
    ?SHOW({code:lib_dir(absent), code:which(queue), code:where_is_file("kernel.app")}),
    ?SHOW({code:set_path(["absent"]), code:set_path(code:get_path())}),
    ?SHOW([Entry || {Name, _, _} = Entry <- code:all_available(), Name =:= "dets"]),
    ?SHOW({lists:member(init, erlang:pre_loaded()), erlang:is_builtin(lists, member, 2)}).

funs() ->
    Node = is_alive(),
    Local = fun(X) -> {X, Node} end,
    ?SHOW([lists:keydelete(pid, 1, erlang:fun_info(F)) || F <- [Local, fun 'A':'b c'/2]]),
    ?SHOW([{erlang:fun_to_list(F), erlang:fun_info_mfa(F)} || F <- [Local, fun 'A':'b c'/2]]),
    ?SHOW(erlang:fun_info(Local, colour)).
