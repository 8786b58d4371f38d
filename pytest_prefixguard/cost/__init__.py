"""What tokens cost, and what whole conversations cost under different habits."""
