-module(main).
-export([main/0]).
-define(SIZE, 2).

main() ->
    Cores = erlang:system_info(schedulers_online),
    Numbers = lists:seq(0, 9999),
    Sums = [lists:sum(map(fun(N) -> N * 2 + Round end, Numbers, Cores)) || Round <- lists:seq(0, ?SIZE - 1)],
    io:format("~b~n", [lists:sum(Sums)]).

map(_, [], 0) ->
    [];
map(Change, Items, Cores) ->
    {Main, {Chunk, Rest}} = {self(), lists:split(length(Items) div Cores, Items)},
    Worker = spawn(fun() -> Main ! {self(), lists:map(Change, Chunk)} end),
    Others = map(Change, Rest, Cores - 1),
    receive {Worker, Results} -> Results ++ Others end.
