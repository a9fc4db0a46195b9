package nvml

import (
	"sync"
	"time"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/inflight"
)

const (
	// The budget holds over any budgetSpan. Of what it allows in that time, savedPart can be saved up for stretches.
	budgetSpan = 15 * time.Second
	savedPart  = 0.1
	// maxDebt lets a GPU be sampled again within seconds of a call that hung for minutes.
	maxDebt = 250 * time.Millisecond
	// A GPU whose samples cost more than quickSample is not sampled during a scrape. Quicker ones hardly delay it.
	quickSample = time.Millisecond
	// No stretch begins while those under way cost more than busyRound, so that windows stay near 20 ms.
	busyRound = model.SampleInterval / 2
)

// budget decides when each GPU may be sampled. It reads no clock, and is safe for concurrent use.
//
// Time inside NVML is paid from an account for each GPU. Credit flows evenly into the accounts that are not full,
// so a slow GPU gets what the others leave, and never their share. A GPU is sampled without a break until its account
// is empty, and then rests until it is full.
type budget struct {
	// share is of the wall time, for all GPUs together.
	share float64

	mu         sync.Mutex
	accounts   []*account
	refilledAt time.Time
	// scrapes holds when each read under way began, by the index of its GPU.
	scrapes map[int]time.Time
}

type account struct {
	// debt is zero for a full account.
	debt time.Duration
	// usualCost is the lesser of the last two costs, so that one delayed call changes nothing.
	lastCost, usualCost time.Duration
	dueAt               time.Time
	// resting is set between stretches, and interrupted from a refused sample until the next that is taken.
	resting, interrupted bool
	calling              bool
}

// outcome is what came of one sample.
type outcome struct {
	// spent is the cost of the sample proper, or zero if none was taken. besides is all else since the last outcome.
	spent, besides time.Duration
	// pause is the least time from the start of this sample to that of the next.
	pause time.Duration
	// unsupported is set if no sample will ever succeed.
	unsupported bool
}

// permit allows one sample, which must be followed by charge.
type permit struct {
	// afterBreak is set if samples were refused since the last one.
	afterBreak bool
	usualCost  time.Duration
}

func newBudget(share float64) *budget {
	return &budget{share: share, scrapes: map[int]time.Time{}}
}

func (b *budget) open() *account {
	b.mu.Lock()
	defer b.mu.Unlock()
	a := &account{}
	b.accounts = append(b.accounts, a)
	return a
}

func (b *budget) beginScrape(index int, now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.scrapes[index] = now
}

func (b *budget) endScrape(index int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.scrapes, index)
}

// admit reports whether the account's GPU is to be sampled now.
func (b *budget) admit(a *account, now time.Time) (permit, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if a.calling || now.Before(a.dueAt) {
		return permit{}, false
	}
	b.refill(now)
	if a.resting {
		a.resting = a.debt > 0 || b.roundCost(now) > busyRound
	} else {
		a.resting = a.debt > 0 && a.debt+a.usualCost > b.accountSize()
	}
	if a.resting || a.usualCost > quickSample && b.scraping(now) {
		a.interrupted = true
		return permit{}, false
	}
	p := permit{afterBreak: a.interrupted, usualCost: a.usualCost}
	a.calling, a.interrupted, a.dueAt = true, false, now
	return p, true
}

// charge pays for the sample that began at start.
func (b *budget) charge(a *account, start time.Time, o outcome) {
	b.mu.Lock()
	defer b.mu.Unlock()
	a.calling, a.dueAt = false, start.Add(o.pause)
	a.debt = min(a.debt+o.spent+o.besides, b.accountSize()+maxDebt)
	// A short wait behind a scrape's calls does not make the driver slow.
	queued := o.spent > a.usualCost && o.spent < busyRound && b.scraping(start)
	if !queued && o.spent > 0 {
		a.usualCost, a.lastCost = min(o.spent, a.lastCost), o.spent
	}
}

// steadyCost is what a call may take in every round: it uses up no account, and delays no scrape and no other GPU.
func (b *budget) steadyCost() time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	round := min(time.Duration(b.share*(1-savedPart)*float64(model.SampleInterval)), stuckAfter/2)
	return min(round/time.Duration(len(b.accounts)), quickSample)
}

// outlook returns a copy of the account.
func (b *budget) outlook(a *account) account {
	b.mu.Lock()
	defer b.mu.Unlock()
	return *a
}

func (b *budget) accountSize() time.Duration {
	return time.Duration(b.share * savedPart * float64(budgetSpan) / float64(len(b.accounts)))
}

// refill does its work once a round, not once for each GPU.
func (b *budget) refill(now time.Time) {
	elapsed := min(now.Sub(b.refilledAt), budgetSpan)
	if elapsed < model.SampleInterval/2 {
		return
	}
	b.refilledAt = now
	credit := time.Duration(b.share * (1 - savedPart) * float64(elapsed))
	for debtors := b.debtors(); debtors > 0 && credit >= time.Duration(debtors); debtors = b.debtors() {
		portion := credit / time.Duration(debtors)
		for _, a := range b.accounts {
			paid := min(portion, a.debt)
			a.debt -= paid
			credit -= paid
		}
	}
}

func (b *budget) debtors() (count int) {
	for _, a := range b.accounts {
		if a.debt > 0 {
			count++
		}
	}
	return count
}

// roundCost is that of the GPUs that are in a stretch. It leaves out those that are idle, failing or stuck.
func (b *budget) roundCost(now time.Time) (cost time.Duration) {
	for _, a := range b.accounts {
		if !a.resting && a.dueAt.Sub(now).Abs() <= 2*model.SampleInterval {
			cost += a.usualCost
		}
	}
	return cost
}

// scraping leaves out a read that is stuck, for which no scrape waits any longer.
func (b *budget) scraping(now time.Time) bool {
	for _, start := range b.scrapes {
		if now.Sub(start) < inflight.ReadTimeout {
			return true
		}
	}
	return false
}
