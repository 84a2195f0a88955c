// A seed for fuzzing, with each sort of type.
enum side { left, right };
struct node {
    struct node *next;
    const char *name;
    unsigned used : 3;
    enum side side;
    union { float ratio; long whole; };
    short grid[2][3];
};
typedef volatile struct node handle;

long use(handle *first, double scale) {
    struct node copy = {.next = first->next};
    char text[8] = "seed";
    return copy.whole + scale + text[1];
}
