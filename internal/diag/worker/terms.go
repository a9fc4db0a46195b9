package worker

// terms gives the number at each position of a buffer. A hash of the position picks the entry, so data that lands in the wrong place shows.
type terms [256]float32

// termsOf has whole numbers from 1 to 255, which differ by rank. FP32 holds the sum of 65,536 ranks exactly, in any order.
func termsOf(rank int) (t *terms) {
	t = new(terms)
	for i := range t {
		t[i] = float32(1 + pattern(2*rank).word(int64(i))%255)
	}
	return t
}

func sumOfTerms(ranks int) (sum *terms) {
	sum = new(terms)
	for rank := range ranks {
		for i, term := range termsOf(rank) {
			sum[i] += term
		}
	}
	return sum
}

// at uses Fibonacci hashing, which is quick enough for gigabytes.
func (t *terms) at(position int) float32 { return t[uint64(position)*0x9e3779b97f4a7c15>>56] }

func (t *terms) fill(numbers []float32) {
	for i := range numbers {
		numbers[i] = t.at(i)
	}
}

func (t *terms) countWrong(numbers []float32) (count int) {
	for i, number := range numbers {
		if number != t.at(i) {
			count++
		}
	}
	return count
}
