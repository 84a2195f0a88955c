/* A library with a bug: it forgets that an account may not exist. See docs/guide.md. */
#include <stddef.h>

struct account {
    int number;
    int balance;
};

static struct account accounts[] = {{1, 100}, {2, 250}};

static struct account *find_account(int number) {
    for (size_t i = 0; i < sizeof accounts / sizeof *accounts; i++)
        if (accounts[i].number == number)
            return &accounts[i];
    return NULL;
}

void set_balance(int number, int amount) {
    struct account *account = find_account(number);
    account->balance = amount;
}
