/* The README's chart: the geometric means as two panels of bars. It holds no text from
 * the input. */
#include "parts.h"

enum { WIDTH = 860, HEIGHT = 330, PANEL = 430, LABELS = 150, BARS = 210, TOP = 74, PLOT = 224 };

static const char *const our_colour = "#0b6bcb", *const peer_colour = "#8b949e",
                         *const loss_colour = "#d1731a";

typedef struct bar {
    const char *label;
    const char *key; /* null for HotSpot itself, which is 1 */
} bar;

typedef struct panel {
    const char *title, *subtitle;
    bool is_speed;
    bar bars[12];
} panel;

static const panel panels[] = {{"Size",
                                "times smaller than HotSpot's debug info",
                                false,
                                {{"HotSpot", NULL},
                                 {"OpenJDK PR 10025", "density_pr10025"},
                                 {"zstd on each unit", "density_zstd"},
                                 {"scopepack", "density"}}},
                               {"Speed",
                                "times as fast as HotSpot's format in tuned C (the line)",
                                true,
                                {{"walk a stack", "walk"},
                                 {"record", "record_hashed"},
                                 {"frames, cold", "frames_cold"},
                                 {"inline chain, cold", "chain_cold"},
                                 {"GC roots, cold", "roots_cold"},
                                 {"frames, warm", "frames_warm"},
                                 {"inline chain, warm", "chain_warm"},
                                 {"GC roots, warm", "roots_warm"}}}};

static double length_of(const bar *each, json_t *means) {
    return each->key ? json_number_value(json_object_get(means, each->key)) : 1;
}

static void draw_panel(const panel *shown, int left, json_t *means, FILE *file) {
    int count = 0;
    double longest = 1;
    bar bars[SPKI_COUNT_OF(shown->bars)]; /* those that were measured */
    for (const bar *each = shown->bars; each->label; each++) {
        double length = length_of(each, means);
        bars[count] = *each;
        count += length > 0;
        longest = length > longest ? length : longest;
    }
    fprintf(file,
            "<g transform='translate(%d)'>\n"
            "<text x='20' y='32' font-size='17' font-weight='bold'>%s</text>\n"
            "<text x='20' y='53' fill='#57606a'>%s</text>\n",
            left, shown->title, shown->subtitle);
    if (shown->is_speed) {
        fprintf(file, "<path d='M%.1f %dv%d' stroke='#57606a' stroke-dasharray='3 3'/>\n",
                LABELS + BARS / longest, TOP - 6, PLOT + 12);
    }
    for (int i = 0; i < count; i++) {
        double length = length_of(&bars[i], means);
        double pitch = (double)PLOT / count, middle = TOP + (i + 0.5) * pitch;
        const char *colour = !shown->is_speed && i + 1 < count ? peer_colour
                             : length < 1                      ? loss_colour
                                                               : our_colour;
        /* The figure of a short bar stands clear of the line. */
        double figure_at = shown->is_speed && length < 1 ? 1 : length;
        fprintf(file,
                "<text x='%d' y='%.1f' text-anchor='end'>%s</text>\n"
                "<rect x='%d' y='%.1f' width='%.1f' height='%.1f' rx='2' fill='%s'/>\n"
                "<text x='%.1f' y='%.1f'>%.2f&#215;</text>\n",
                LABELS - 8, middle + 4.5, bars[i].label, LABELS, middle - pitch * 0.32,
                BARS * length / longest, pitch * 0.64, colour,
                LABELS + 7 + BARS * figure_at / longest, middle + 4.5, length);
    }
    fputs("</g>\n", file);
}

void draw_chart(json_t *results, FILE *file) {
    json_t *means = json_copy(json_object_get(results, "geometric_means"));
    /* Only the first workload can have stacks. */
    json_object_set(
        means, "walk",
        json_object_get(json_array_get(json_object_get(results, "workloads"), 0), "walk"));
    fprintf(file,
            "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' viewBox='0 0 %d %d'"
            " font-family='Helvetica, Arial, sans-serif' font-size='13' fill='#1f2328'>\n"
            "<title>scopepack's size and speed beside HotSpot's</title>\n"
            "<rect width='100%%' height='100%%' rx='6' fill='#ffffff'/>\n",
            WIDTH, HEIGHT, WIDTH, HEIGHT);
    for (int i = 0; i < (int)SPKI_COUNT_OF(panels); i++) {
        draw_panel(&panels[i], i * PANEL, means, file);
    }
    int captures = (int)json_integer_value(json_object_get(means, "captures"));
    fprintf(file,
            "<text x='20' y='%d' font-size='11' fill='#57606a'>Geometric means over %d JVM "
            "workload%s. Longer is better.</text>\n</svg>\n",
            HEIGHT - 12, captures, captures == 1 ? "" : "s");
    json_decref(means);
}
