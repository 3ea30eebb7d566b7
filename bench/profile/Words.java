import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;

/** Counts and ranks made-up words. It is the program of docs/flame-graph.svg. */
public class Words {
    static String write(Random random) {
        StringBuilder text = new StringBuilder();
        for (int i = 0; i < 2000; i++) {
            text.append("word").append(random.nextInt(300)).append(' ');
        }
        return text.toString();
    }

    static Map<String, Integer> count(String text) {
        Map<String, Integer> counts = new HashMap<>();
        for (String word : text.split(" ")) {
            counts.merge(word, 1, Integer::sum);
        }
        return counts;
    }

    static String commonest(Map<String, Integer> counts) {
        List<Map.Entry<String, Integer>> ranked = new ArrayList<>(counts.entrySet());
        ranked.sort(Map.Entry.comparingByValue());
        return ranked.get(ranked.size() - 1).getKey();
    }

    public static void main(String[] arguments) {
        Random random = new Random(1);
        int sum = 0;
        for (int i = 0; i < 25_000; i++) {
            sum += commonest(count(write(random))).length();
        }
        System.out.println(sum);
    }
}
