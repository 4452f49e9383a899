-module(main).
-export([main/0]).
-define(SIZE, 10).

main() ->
    Main = self(),
    Listeners = [spawn(fun() -> Main ! listen(?SIZE, 0) end) || _ <- lists:seq(1, 1000)],
    lists:foreach(fun(I) -> [Listener ! I || Listener <- Listeners] end, lists:seq(0, ?SIZE - 1)),
    io:format("~b~n", [listen(1000, 0)]).

listen(0, Total) -> Total;
listen(Left, Total) -> receive N -> listen(Left - 1, Total + N) end.
