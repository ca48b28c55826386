%% The daemons' `test:idle/0', for their `test:watch/2' to spawn on an OTP node.
-module(test).
-export([idle/0]).

-spec idle() -> ok.
idle() ->
    timer:sleep(infinity).
