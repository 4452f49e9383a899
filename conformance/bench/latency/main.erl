-module(main).
-export([main/0]).
-define(SIZE, 100).

main() ->
    Main = self(),
    spawn(fun() -> Heap = array:from_list([row(I) || I <- lists:seq(1, 1000000)]), Main ! ready, churn(Heap, 0) end),
    receive ready -> ok end,
    [spawn(fun() -> spin(0) end) || _ <- [1, 2]],
    Delays = [element(1, timer:tc(timer, sleep, [1])) - 1000 || _ <- lists:seq(1, ?SIZE)],
    io:format("~b~n", [lists:nth(?SIZE * 99 div 100 + 1, lists:sort(Delays))]).

row(I) -> erlang:make_tuple(56, I).

%% Keeps about 500 MB alive, and keeps replacing it.
churn(Heap, I) -> churn(array:set(I rem 1000000, row(I), Heap), I + 1).

spin(N) -> spin((N * 75 + 74) rem 65537).
