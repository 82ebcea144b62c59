"""neat-python, set up with the values of its own examples."""

import configparser
import tempfile

import neat


def _attribute(name, mean, deviation, power, rate, replace):
    return {
        f"{name}_init_type": "gaussian",
        f"{name}_init_mean": mean,
        f"{name}_init_stdev": deviation,
        f"{name}_min_value": -30,
        f"{name}_max_value": 30,
        f"{name}_mutate_power": power,
        f"{name}_mutate_rate": rate,
        f"{name}_replace_rate": replace,
    }


def _only(name, value):
    return {f"{name}_default": value, f"{name}_options": value, f"{name}_mutate_rate": 0}


# Where its single-pole example differs from its XOR example.
POLE = {
    "DefaultGenome": {
        "num_hidden": 1,
        "initial_connection": "partial_direct 0.5",
        "conn_add_prob": 0.2,
        "conn_delete_prob": 0.2,
        "compatibility_weight_coefficient": 0.6,
    },
    "DefaultStagnation": {"species_elitism": 0},
    "DefaultReproduction": {"min_species_size": 2},
}


def neat_config(inputs, outputs, population, changes=None):
    sections = {
        "NEAT": {
            "pop_size": population,
            "fitness_criterion": "max",
            "fitness_threshold": "inf",
            "no_fitness_termination": False,
            "reset_on_extinction": False,
        },
        "DefaultGenome": {
            "num_inputs": inputs,
            "num_outputs": outputs,
            "num_hidden": 0,
            "feed_forward": True,
            "initial_connection": "full_direct",
            "conn_add_prob": 0.5,
            "conn_delete_prob": 0.5,
            "node_add_prob": 0.2,
            "node_delete_prob": 0.2,
            "single_structural_mutation": False,
            "structural_mutation_surer": "default",
            "enabled_default": True,
            "enabled_mutate_rate": 0.01,
            "enabled_rate_to_true_add": 0,
            "enabled_rate_to_false_add": 0,
            "compatibility_disjoint_coefficient": 1,
            "compatibility_weight_coefficient": 0.5,
            **_only("activation", "sigmoid"),
            **_only("aggregation", "sum"),
            **_attribute("weight", 0, 1, 0.5, 0.8, 0.1),
            **_attribute("bias", 0, 1, 0.5, 0.7, 0.1),
            **_attribute("response", 1, 0, 0, 0, 0),
        },
        "DefaultSpeciesSet": {"compatibility_threshold": 3},
        "DefaultStagnation": {
            "species_fitness_func": "max",
            "max_stagnation": 20,
            "species_elitism": 2,
        },
        "DefaultReproduction": {"elitism": 2, "survival_threshold": 0.2, "min_species_size": 1},
    }
    parser = configparser.ConfigParser()
    parser.read_dict(sections)
    parser.read_dict(changes or {})
    with tempfile.NamedTemporaryFile("w") as file:
        parser.write(file)
        file.flush()
        return neat.Config(
            neat.DefaultGenome,
            neat.DefaultReproduction,
            neat.DefaultSpeciesSet,
            neat.DefaultStagnation,
            file.name,
        )
