import java.util.*;
import java.util.stream.*;

/** Makes 2,000 orders and reports the three regions with the most sales. */
class Realistic {
    record Order(String region, int cents) {}

    static int total(List<Integer> cents) {
        return cents.stream().mapToInt(Integer::intValue).sum();
    }

    public static void main(String[] args) {
        String[] regions = {"north", "south", "east", "west", "centre"};
        Map<String, List<Integer>> amounts = LongStream.iterate(48271, seed -> seed * 48271 % 2147483647)
                .limit(2000)
                .mapToObj(seed -> new Order(regions[(int) (seed % 5)], (int) (seed % 9973)))
                .collect(Collectors.groupingBy(Order::region, Collectors.mapping(Order::cents, Collectors.toList())));
        List<String> ranked = new ArrayList<>(amounts.keySet());
        ranked.sort(Comparator.comparingInt(region -> -total(amounts.get(region))));
        for (String region : ranked.subList(0, 3)) {
            List<Integer> cents = amounts.get(region).stream().sorted().toList();
            System.out.printf("%-8s%5d%10d%6d%n", region, cents.size(), total(cents), cents.get(cents.size() / 2));
        }
    }
}
