%% Runs cases, and gives their results in a form that is the same on any node.
-module(probe).
-export([all/1, call/2, calls/2, dead/0, flush/0, idle/0, outcome/1, plain/1, stranger/0]).

%% The outcome of each function without arguments that Module exports.
-spec all(module()) -> [{atom(), term()}].
all(Module) ->
    Cases = lists:sort([F || {F, 0} <- Module:module_info(exports), F =/= module_info]),
    [{F, outcome(fun Module:F/0)} || F <- Cases].

%% What Fun returns in a new process, or how that exits.
-spec outcome(fun(() -> term())) -> term().
outcome(Fun) ->
    Parent = self(),
    {Pid, Ref} = spawn_monitor(fun() -> Parent ! {self(), Fun()} end),
    receive
        {'DOWN', Ref, _, _, Reason} -> receive {Pid, Value} -> Value after 0 -> {exited, Reason} end
    after 30000 -> stuck
    end.

%% What a built-in returns or raises.
-spec call(atom(), list()) -> term().
call(Function, Args) ->
    try plain(apply(erlang, Function, Args)) catch error:Reason -> {raised, Reason} end.

-spec calls(atom(), [list()]) -> list().
calls(Function, ArgLists) -> [call(Function, Args) || Args <- ArgLists].

-spec plain(term()) -> term().
plain(Pid) when is_pid(Pid) -> pid;
plain(Ref) when is_reference(Ref) -> ref;
plain([Head | Tail]) -> [plain(Head) | plain(Tail)];
plain(Tuple) when is_tuple(Tuple) -> list_to_tuple(plain(tuple_to_list(Tuple)));
plain(Other) -> Other.

-spec flush() -> list().
flush() -> receive Message -> [Message | flush()] after 0 -> [] end.

-spec idle() -> pid().
idle() -> spawn(timer, sleep, [infinity]).

-spec dead() -> pid().
dead() ->
    {Pid, Ref} = spawn_monitor(fun() -> ok end),
    receive {'DOWN', Ref, _, _, _} -> Pid end.

%% A pid on a node that can't be reached.
-spec stranger() -> pid().
stranger() -> binary_to_term(<<131, 88, 119, 11, "far@invalid", 5:32, 0:32, 1:32>>).
