%% A server that writes to its open files as it terminates, and closes none.
-module(unclosed).
-export([main/0, init/1, terminate/2]).

-spec main() -> ok.
main() ->
    {ok, _} = gen_server:start(?MODULE, [], []),
    ok.

-spec init([]) -> {ok, [file:io_device()]}.
init([]) ->
    process_flag(trap_exit, true),
    Kinds = [{"plain", []}, {"delayed", [delayed_write]}, {"raw", [raw, delayed_write]},
             {"packed", [compressed, delayed_write]}],
    {ok, [begin
              {ok, File} = file:open(Name, [write | Modes]),
              ok = file:write(File, "first "),
              File
          end || {Name, Modes} <- Kinds]}.

-spec terminate(term(), [file:io_device()]) -> ok.
terminate(_, Files) ->
    receive after 50 -> ok end,
    lists:foreach(fun(File) -> ok = file:write(File, "last") end, Files).
